-- The files of this folder are joined into one script, this one first and batch.lua last.
-- Package memstore makes the same transitions in Go, and a test holds the two equal.
-- Times and spans are in microseconds. script.go fills in the constants, and package store explains the state.

local call, pack, unpackFrom = redis.call, struct.pack, struct.unpack
local min, max = math.min, math.max

-- The charge at hand is kept in locals, since fields of a table would double the script's cost.
-- key is an index into KEYS. need is the cost, or 1 if that is 0.
local now, key, cost, need, bits
-- Its limit. For a window that has its own key, period is the time at which it ends.
local kind, count, period, capacity, maxDelay
-- Its counter's state, and how far the stored time was moved back.
local time, used, extra, shift

-- A call whose keys span the slots of a cluster may not declare them, so it has them as its first arguments.
local spansSlots = #ARGV > 2
local KEYS, request, limits = spansSlots and ARGV or KEYS, ARGV[#ARGV - 1], ARGV[#ARGV]
local earliest, deadline, stringKeys, kinds, at = unpackFrom('<ddIB', request)

-- Defining a function costs about as much as a decision, so a call defines only those that it needs.
local function wanted(bit)
  return kinds % (2 * bit) >= bit
end

-- An algorithm has these functions:
--   read()      sets the state, and returns whether there is room for need
--   add(amount) adds to used, and saves the state
--   undo(time, used, extra)  returns the cost, given the state that its charge left
--   refund(n)   optional, where there is more to a refund than adding a negative amount
local algorithms = {}

-- values holds the string keys, read once at the start. Those in lifetimes are written once at the end.
local values, lifetimes = {}, {}

-- replaced counts the keys that held something else than Weir's state. They count as absent.
local replaced = 0

-- Some versions of Redis would print a large number with an exponent.
local function integer(n)
  if n < 1e7 and n > -1e7 then return n end
  return string.format('%.0f', n)
end

local function seconds(lifetime)
  return integer(math.ceil((lifetime + GRACE) / 1e6))
end

-- Most states fit the short form, which saves 16 bytes of Redis's memory an identity.
local SHORT, LONG = '<I7I2I5', '<ddd'

-- load returns a key's time, used and extra, then how far its time was moved back.
local function load(k)
  local value = values[k]
  if not value then return now, 0, 0, 0 end
  local form = #value == 14 and SHORT or #value >= 24 and LONG
  if form then
    local t, u, e = unpackFrom(form, value)
    if t >= 1 and t < 9e15 and u >= -MAX_USED and u <= MAX_USED and e >= 0 and e < 9e15 then
      if t > now + FAR_AHEAD then return now, u, e, t - now end
      return t, u, e, 0
    end
  end
  values[k], replaced = false, replaced + 1
  return now, 0, 0, 0
end

-- save stores time, used and e until a moment.
local function save(e, expires)
  values[key] = pack(used >= 0 and used < 2 ^ 16 and e < 2 ^ 40 and SHORT or LONG, time, used, e)
  lifetimes[key] = expires - now
end

local function addUsed(amount)
  used = used + amount
  if used > MAX_USED then used = MAX_USED elseif used < -MAX_USED then used = -MAX_USED end
end

-- giveBack is the amount to add for a refund of n: it takes no usage below zero.
local function giveBack(n)
  return -min(n, max(used, 0))
end
