-- This file ends every script, and runs one batch. wire.go describes the arguments and the reply.

-- readStrings fills values from the first n keys. It returns an error if a call that spans slots cannot use one.
local function readStrings(n)
  if spansSlots then
    -- Reading a key proves that this node serves it, and may write it until the script ends.
    local try = redis.pcall
    for key = 1, n do
      local value = try('GET', KEYS[key])
      if value and value.err then return value.err end
      values[key] = value
    end
    return
  end
  for first = 1, n, CHUNK do
    local part = call('MGET', unpack(KEYS, first, min(first + CHUNK - 1, n)))
    if first == 1 then
      values = part
    else
      for i = 1, #part do values[first + i - 1] = part[i] end
    end
  end
end

-- runTransactions runs the transactions in order, and appends each charge's result to the reply.
local function runTransactions(request, at, encodedLimits, reply)
  local limits, counters, n, last = {}, {}, #reply, #request
  while at <= last do
    local op, now, size, allFit, nextAt = readTransaction(request, at, encodedLimits, limits, counters)
    for i = 1, size do
      local counter = counters[i]
      local limit, cost = counter.limit, counter.cost
      local record = limit.record
      local exceeded, newBan
      if record and counter.spared then
        if op == ADJUST and cost < 0 then
          n = n + 1
          reply[n] = 0
        end
      elseif allFit and op == TAKE and cost > 0 then
        limit.transition.add(counter, limit, now, cost)
      elseif op > REFUSE then
        local refunded = amend(counter, limit, op, now)
        if refunded then
          n = n + 1
          reply[n] = refunded
        end
      else
        exceeded, newBan = not counter.fits, leaveUncharged(counter, limit, op, now)
      end

      if op ~= SETTLE then
        n = n + 3
        reply[n - 2] = exceeded and -counter.time or counter.time
        reply[n - 1] = counter.used
        reply[n] = counter.extra
      end
      if limit.penalty then
        n = n + 1
        reply[n] = newBan and -counter.bannedUntil or counter.bannedUntil
      end
      if record then
        n = n + 1
        reply[n] = writeRecord(counter, record, op, now, op == ADJUST or allFit and op == TAKE)
      end
    end
    at = nextAt
  end
end

-- setAll sets a list of names and values that share an expiry. It uses one command if Redis has and allows MSETEX.
local function setAll(list, expiry)
  local size = #list
  if size > 2 and not spansSlots and redis.REDIS_VERSION_NUM >= 0x080400 then
    list[size + 1], list[size + 2] = 'EX', expiry
    if redis.pcall('MSETEX', size / 2, unpack(list, 1, size + 2)) == 1 then return end
  end
  for i = 1, size, 2 do call('SET', list[i], list[i + 1], 'EX', expiry) end
end

-- writeStrings writes those of the first n keys that have changed, grouped by the second in which they expire.
-- It deletes those whose value is now false.
local function writeStrings(n, names, states, changed)
  local lists, unwanted = {}, false
  for key = 1, n do
    local lifetime = changed[key]
    if lifetime and not states[key] then
      if unwanted then unwanted[#unwanted + 1] = names[key] else unwanted = { names[key] } end
    elseif lifetime then
      lifetime = lifetime + -lifetime % 1e6
      local list = lists[lifetime]
      if list then
        local size = #list + 2
        list[size - 1] = names[key]
        list[size] = states[key]
        if size >= CHUNK then
          setAll(list, seconds(lifetime))
          lists[lifetime] = nil
        end
      else
        lists[lifetime] = { names[key], states[key] }
      end
    end
  end
  for first = 1, unwanted and #unwanted or 0, CHUNK do
    call('DEL', unpack(unwanted, first, min(first + CHUNK - 1, #unwanted)))
  end
  for lifetime, list in pairs(lists) do setAll(list, seconds(lifetime)) end
end

local function packNumbers(numbers)
  local packed, n = '', #numbers
  for first = 1, n, CHUNK do
    local last = min(first + CHUNK - 1, n)
    packed = packed .. pack('<' .. string.rep('d', last - first + 1), unpack(numbers, first, last))
  end
  return packed
end

local request, encodedLimits = ARGV[#ARGV - 1], ARGV[#ARGV]
local earliest, deadline, stringKeys, firstCharge = unpackFrom('<ddI', request)

-- After the deadline, the callers have been answered without Redis, so their requests must not be charged.
-- Before earliest, this server's clock has been set back, and the enforcer's has not followed yet.
local serverTime = deadline > 0 and readServerTime(earliest, deadline) or 0
if serverTime > 0 and (serverTime > deadline or serverTime < earliest) then
  return pack('<dd', serverTime, 0)
end

local refusal = readStrings(stringKeys)
if refusal then return redis.error_reply('SPLITCALL ' .. refusal) end

local reply = { serverTime, 0 }
runTransactions(request, firstCharge, encodedLimits, reply)
writeStrings(stringKeys, KEYS, values, lifetimes)
reply[2] = replaced
return packNumbers(reply)
