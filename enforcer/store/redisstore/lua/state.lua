-- The files of this folder are joined into one script, this one first and batch.lua last.
-- Package memstore makes the same transitions in Go, and a test holds the two equal.
-- Times and spans are in microseconds. Package store explains the constants and the state.

local TAKE, PEEK, REFUSE, ADJUST, GRANT, UNDO, RESET = 0, 1, 2, 3, 4, 5, 6
local CLOCK_WINDOW, REQUEST_WINDOW, SLIDING_WINDOW, SLIDING_LOG = 1, 2, 3, 4
local TOKEN_BUCKET, LEAKY_BUCKET, BLOOM_FILTER = 5, 6, 7
local MAX_USED, FAR_AHEAD, GRACE = 4e15, 60e6, 1e6

local call, pack, unpackFrom = redis.call, struct.pack, struct.unpack
local floor, min, max = math.floor, math.min, math.max

-- Each algorithm is a table of functions of a charge c:
--   read(c, now)        sets c.time, c.used and c.extra, and returns whether there is room for c.need
--   add(c, now, amount) adds to c.used, and saves the state
--   undo(c, now)        returns c.cost, charged when the state became c.wasTime, c.wasUsed, c.wasExtra
--   refund(c, now, n)   optional, where there is more to a refund than adding a negative amount
-- They are built on first use: on a cluster most calls hold one decision, and need only one.
local builders = {}

-- values holds the string keys by their index in KEYS, read once at the start.
-- lifetimes marks those to write once at the end.
local values, lifetimes = {}, {}

-- replaced counts the keys that held something else than Weir's state. They count as absent.
local replaced = 0

-- Redis versions differ in how they print a number, and some use an exponent.
local function integer(n)
  return string.format('%.0f', n)
end

local function milliseconds(lifetime)
  return integer(floor((lifetime + GRACE) / 1000))
end

local function bounded(used)
  if used > MAX_USED then return MAX_USED end
  if used < -MAX_USED then return -MAX_USED end
  return used
end

-- load returns a key's time, used and extra, then how far its time was moved back.
local function load(key, now)
  local value = values[key]
  if not value then return now, 0, 0, 0 end
  if #value >= 24 then
    local time, used, extra = unpackFrom('<ddd', value)
    if time >= 1 and time < 9e15 and used >= -MAX_USED and used <= MAX_USED and extra >= 0 and extra < 9e15 then
      if time > now + FAR_AHEAD then return now, used, extra, time - now end
      return time, used, extra, 0
    end
  end
  values[key], replaced = false, replaced + 1
  return now, 0, 0, 0
end

local function save(c, lifetime)
  values[c.key], lifetimes[c.key] = pack('<ddd', c.time, c.used, c.extra), lifetime
end

-- giveBack is the amount to add for a refund of n: it takes no usage below zero.
local function giveBack(c, n)
  return -min(n, max(c.used, 0))
end
