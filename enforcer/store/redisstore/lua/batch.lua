-- Runs the transactions packed in ARGV[1], in order. wire.go describes the request and the reply.

local request = ARGV[1]
local deadline, stringKeys, at = unpackFrom('<dI4', request)

local serverTime = 0
if deadline > 0 then
  local time = redis.pcall('TIME')
  serverTime = time.err and 0 or time[1] * 1e6 + time[2]
  -- The callers have been answered without Redis. Charging now would take what they never got.
  if serverTime > deadline then return pack('<dI4', serverTime, 0) end
end

-- unpack is limited by Lua's stack.
for first = 1, stringKeys, 4000 do
  local part = call('MGET', unpack(KEYS, first, min(first + 3999, stringKeys)))
  if first == 1 then
    values = part
  else
    for i = 1, #part do values[first + i - 1] = part[i] end
  end
end

local algorithms = {}

local function parse(c, op)
  local algorithm
  algorithm, c.key, c.banKey, c.cost, c.count, c.period, c.capacity, c.maxDelay, at =
    unpackFrom('<BI4I4ddddd', request, at)
  c.need = c.cost > 1 and c.cost or 1
  if algorithm == BLOOM_FILTER then
    c.bits, at = unpackFrom('<Bc0', request, at)
  end
  if c.banKey > 0 then
    c.after, c.within, c.ban, c.maxBan, at = unpackFrom('<dddd', request, at)
  end
  if op == UNDO then
    c.wasTime, c.wasUsed, c.wasExtra, at = unpackFrom('<ddd', request, at)
  end
  c.algorithm = algorithms[algorithm]
  if not c.algorithm then
    c.algorithm = builders[algorithm]()
    algorithms[algorithm] = c.algorithm
  end
end

local function forget(key)
  call('DEL', KEYS[key])
  values[key], lifetimes[key] = false, nil
end

-- amend does the operations that deny nothing.
local function amend(c, now, op)
  local algorithm = c.algorithm
  if op == RESET then
    forget(c.key)
    if c.banKey > 0 then forget(c.banKey) end
    c.bannedUntil = 0
    algorithm.read(c, now)
  elseif op == GRANT or (op == UNDO and c.wasUsed <= 0) then
    algorithm.add(c, now, -c.cost)
  elseif op == UNDO then
    algorithm.undo(c, now)
  elseif c.cost >= 0 then
    algorithm.add(c, now, c.cost)
  elseif algorithm.refund then
    algorithm.refund(c, now, -c.cost)
  else
    algorithm.add(c, now, giveBack(c, -c.cost))
  end
end

local EXCEEDED, NEW_BAN = 1, 2
local charges, reply, replies = {}, { '' }, 1

while at <= #request do
  local op, size, now
  op, size, now, at = unpackFrom('<BI4d', request, at)

  local admitted = op == TAKE
  for i = 1, size do
    local c = charges[i] or {}
    charges[i] = c
    parse(c, op)
    c.fits = c.algorithm.read(c, now)
    c.bannedUntil = c.banKey > 0 and readBan(c, now, op) or 0
    admitted = admitted and c.fits and c.bannedUntil == 0
  end

  for i = 1, size do
    local c, flags = charges[i], 0
    if op > REFUSE then
      amend(c, now, op)
    elseif admitted and c.cost > 0 then
      c.algorithm.add(c, now, c.cost)
    else
      -- A rebased time must be saved, or the counter would stand still for ever.
      if c.shift > 0 and op ~= PEEK then c.algorithm.add(c, now, 0) end
      if not c.fits then
        flags = EXCEEDED
        if c.banKey > 0 and c.bannedUntil == 0 and op ~= PEEK then
          c.bannedUntil = strike(c, now)
          if c.bannedUntil > 0 then flags = EXCEEDED + NEW_BAN end
        end
      end
    end
    replies = replies + 1
    reply[replies] = pack('<Bdddd', flags, c.time, c.used, c.extra, c.bannedUntil)
  end
end

local lastLifetime, lastText
for key, lifetime in pairs(lifetimes) do
  if lifetime ~= lastLifetime then lastLifetime, lastText = lifetime, milliseconds(lifetime) end
  local value = values[key]
  call('SET', KEYS[key], type(value) == 'number' and integer(value) or value, 'PX', lastText)
end

reply[1] = pack('<dI4', serverTime, replaced)
return table.concat(reply)
