-- Runs the request's transactions in order. wire.go describes the arguments and the reply.

local serverTime = 0
if deadline > 0 then
  local clock = redis.pcall('TIME')
  serverTime = clock.err and 0 or clock[1] * 1e6 + clock[2]
  -- Late, the callers have been answered without Redis, and a charge would take what they never got.
  -- Early, this clock has been set back, and the enforcer's has yet to follow.
  if serverTime > deadline or (serverTime > 0 and serverTime < earliest) then
    return pack('<dd', serverTime, 0)
  end
end

if spansSlots then
  -- Reading a key proves that this node serves it, and may write it until the script ends.
  local try = redis.pcall
  for k = 1, stringKeys do
    local value = try('GET', KEYS[k])
    if value and value.err then return redis.error_reply('APART ' .. value.err) end
    values[k] = value
  end
else
  for first = 1, stringKeys, CHUNK do
    local part = call('MGET', unpack(KEYS, first, min(first + CHUNK - 1, stringKeys)))
    if first == 1 then
      values = part
    else
      for i = 1, #part do values[first + i - 1] = part[i] end
    end
  end
end

local op, following, limit, algorithm, wasTime, wasUsed, wasExtra

-- visit makes the charge at a position the one at hand, and reads its counter. It returns
-- whether that has room, the end of its ban or 0, and the next charge's position.
local function visit(position)
  local ownLimit
  op, following, ownLimit, key, cost, now, position = unpackFrom('<BIIIdd', request, position)
  need = cost > 1 and cost or 1
  if ownLimit ~= limit then
    limit = ownLimit
    kind, count, period, capacity, maxDelay, after, ownLimit = unpackFrom('<BddddB', limits, limit)
    if after > 0 then within, firstBan, maxBan = unpackFrom('<ddd', limits, ownLimit) end
    algorithm = algorithms[kind]
  end
  if kind == BLOOM_FILTER then
    bits = { unpackFrom('<x' .. string.rep('H', string.byte(request, position)), request, position) }
    position = table.remove(bits)
  end
  if op == UNDO then wasTime, wasUsed, wasExtra, position = unpackFrom('<ddd', request, position) end
  if after == 0 then return algorithm.read(), 0, position end
  banKey, position = unpackFrom('<I', request, position)
  return algorithm.read(), readBan(op), position
end

local reply, n = { serverTime, 0 }, 2
local left, admitted = 0, false

-- The charges of a transaction are made as they come, and taken back if a later one has no room.
-- Logs and filters are changed in place, so a call that has any looks ahead instead.
local lookAhead = wanted(2 ^ SLIDING_LOG) or wanted(2 ^ BLOOM_FILTER)
local tentative, start, replied, journal, noted = false, 0, 0, {}, 0

while at <= #request do
  local fits, bannedUntil, nextAt = visit(at)
  if left == 0 then
    left, admitted = following + 1, op == TAKE and fits and bannedUntil == 0
    tentative, start, replied, noted = admitted and following > 0, at, n, 0
    if tentative and lookAhead then
      while admitted and following > 0 do
        fits, bannedUntil, nextAt = visit(nextAt)
        admitted = fits and bannedUntil == 0
      end
      tentative, fits, bannedUntil, nextAt = false, visit(start)
    end
  elseif tentative and not (fits and bannedUntil == 0) then
    for i = noted - 2, 1, -3 do
      values[journal[i]], lifetimes[journal[i]] = journal[i + 1], journal[i + 2]
    end
    tentative, fits, bannedUntil, nextAt = false, visit(start)
    left, admitted, n = following + 1, false, replied
  end
  if tentative and following > 0 then
    journal[noted + 1], journal[noted + 2], journal[noted + 3], noted = key, values[key], lifetimes[key], noted + 3
  end
  left, at = left - 1, nextAt

  local exceeded = false
  if admitted and cost > 0 then
    algorithm.add(cost)
  elseif op == RESET then
    for _, k in ipairs(after > 0 and { key, banKey } or { key }) do
      call('DEL', KEYS[k])
      values[k], lifetimes[k], bannedUntil = false, nil, 0
    end
    algorithm.read()
  elseif op == GRANT or (op == UNDO and wasUsed <= 0) then
    algorithm.add(-cost)
  elseif op == UNDO then
    algorithm.undo(wasTime, wasUsed, wasExtra)
  elseif op == ADJUST and cost < 0 and algorithm.refund then
    algorithm.refund(-cost)
  elseif op == ADJUST then
    algorithm.add(cost >= 0 and cost or giveBack(-cost))
  else
    -- A rebased time must be saved, or the counter would stand still for ever.
    if shift > 0 and op ~= PEEK then algorithm.add(0) end
    exceeded = not fits
    if exceeded and after > 0 and bannedUntil == 0 and op ~= PEEK then bannedUntil = -strike() end
  end

  reply[n + 1], reply[n + 2], reply[n + 3], n = exceeded and -time or time, used, extra, n + 3
  if after > 0 then reply[n + 1], n = bannedUntil, n + 1 end
end

-- write sets keys that expire in the same second: with one command, where Redis has and allows it.
local function write(expiry, list, size)
  if size > 2 and not spansSlots and redis.REDIS_VERSION_NUM >= 0x080400 then
    list[size + 1], list[size + 2] = 'EX', expiry
    if redis.pcall('MSETEX', size / 2, unpack(list, 1, size + 2)) == 1 then return end
  end
  for i = 1, size, 2 do call('SET', list[i], list[i + 1], 'EX', expiry) end
end

local lists = {}
for k = 1, stringKeys do
  local lifetime = lifetimes[k]
  if lifetime then
    lifetime = lifetime + -lifetime % 1e6
    local list = lists[lifetime] or {}
    local size = #list + 2
    list[size - 1], list[size], lists[lifetime] = KEYS[k], values[k], list
    if size >= CHUNK then
      write(seconds(lifetime), list, size)
      lists[lifetime] = nil
    end
  end
end
for lifetime, list in pairs(lists) do write(seconds(lifetime), list, #list) end

reply[2] = replaced
local packed = ''
for first = 1, n, CHUNK do
  local last = min(first + CHUNK - 1, n)
  packed = packed .. pack('<' .. string.rep('d', last - first + 1), unpack(reply, first, last))
end
return packed
