-- The key is a sorted set. counter.corrupt says that it is something else.

-- try runs a command that returns a count, or returns 0 if the key is no sorted set.
local function try(counter, ...)
  local n = redis.pcall(...)
  counter.corrupt = type(n) ~= 'number'
  -- Any other error says nothing about the key, which must then be kept.
  if counter.corrupt and not string.find(n.err, 'WRONGTYPE') then error(n) end
  return counter.corrupt and 0 or n
end

local function replaceIfCorrupt(counter)
  if counter.corrupt then replaced, counter.corrupt = replaced + call('DEL', KEYS[counter.key]), false end
end

-- expiry is seconds for a set of some size. Redis frees an expired set on its only thread, so the
-- large ones must not expire together. Each gets up to a second more for every fifty members.
local function expiry(set, size, lifetime)
  if size < 50 then return seconds(lifetime) end
  return seconds(lifetime + math.floor(tonumber(string.sub(redis.sha1hex(set), 1, 4), 16) / 65536 * min(size, 10000) / 50) * 1e6)
end

-- Concurrency has one member for each charge, whose score is the time at which its slot lapses.

local function decodeHolder(counter, request, at, op)
  local last = at + string.byte(request, at) * MEMBER_BYTES
  counter.holder, counter.settling = string.sub(request, at + 1, last), op == SETTLE
  return last + 1
end

-- readSlots also sets counter.size, which includes the lapsed slots. A settlement has no use for either number.
local function readSlots(counter, limit, now)
  local set = KEYS[counter.key]
  local size = counter.settling and 0 or try(counter, 'ZCARD', set)
  local used = size > 0 and call('ZCOUNT', set, now + 1, 'inf') or 0
  counter.size, counter.time, counter.used, counter.extra, counter.skew = size, now, used, 0, 0
  return used < limit.count
end

local function takeSlot(counter, limit, now)
  local set, size = KEYS[counter.key], counter.size
  replaceIfCorrupt(counter)
  -- All the slots may have lapsed at once, so each charge removes only a few.
  if size > counter.used then call('ZREMRANGEBYRANK', set, 0, min(size - counter.used, LAPSED_AT_ONCE) - 1) end
  call('ZADD', set, 'GT', now + limit.period, counter.holder)
  -- Other slots may have been taken under a longer maxHold. GT would leave a new key without an expiry.
  local lifetime = expiry(set, size, limit.period)
  if counter.used > 0 then call('EXPIRE', set, lifetime, 'GT') else call('EXPIRE', set, lifetime) end
  counter.used = counter.used + 1
end

local function renewSlot(counter, limit, now)
  local set = KEYS[counter.key]
  if counter.corrupt or not call('ZSCORE', set, counter.holder) then return false end
  call('ZADD', set, 'GT', now + limit.period, counter.holder)
  call('EXPIRE', set, expiry(set, counter.size, limit.period), 'GT')
  return true
end

local function freeSlot(counter, limit, now)
  try(counter, 'ZREM', KEYS[counter.key], counter.holder)
  if not counter.settling then readSlots(counter, limit, now) end
end

transitions[ID.Concurrency] = { decode = decodeHolder, read = readSlots, add = takeSlot, renew = renewSlot, undo = freeSlot }

-- A DistinctWindow scores each value with the number of its charges, so that undoing one leaves the value to the others.

local function decodeValues(counter, request, at)
  local members = {}
  for i = 1, string.byte(request, at) do
    members[i] = string.sub(request, at + 1 + (i - 1) * MEMBER_BYTES, at + i * MEMBER_BYTES)
  end
  counter.members = members
  return at + 1 + #members * MEMBER_BYTES
end

local function readValues(counter, limit, now)
  local set = KEYS[counter.key]
  counter.time, counter.used, counter.extra, counter.skew = now, try(counter, 'ZCARD', set), 0, 0
  for _, value in ipairs(counter.members) do
    if counter.used == 0 or not call('ZSCORE', set, value) then counter.extra = counter.extra + 1 end
  end
  return counter.extra == 0 or counter.used + counter.extra <= limit.count
end

local function addValues(counter, limit, now)
  local set = KEYS[counter.key]
  replaceIfCorrupt(counter)
  for _, value in ipairs(counter.members) do call('ZADD', set, 'INCR', 1, value) end
  call('EXPIRE', set, expiry(set, counter.used, max(limit.period - now, 0)))
  counter.used, counter.extra = counter.used + counter.extra, 0
end

local function removeValues(counter)
  local set = KEYS[counter.key]
  if counter.corrupt then return end
  for _, value in ipairs(counter.members) do
    local charges = call('ZADD', set, 'XX', 'INCR', -1, value)
    if charges and tonumber(charges) <= 0 then
      call('ZREM', set, value)
      counter.used, counter.extra = counter.used - 1, counter.extra + 1
    end
  end
end

transitions[ID.DistinctWindow] = { decode = decodeValues, read = readValues, add = addValues, undo = removeValues }
