-- The key is a list of times, oldest first, one for each unit of cost. While a grant
-- lasts it holds negated times instead, one for each unit granted.
builders[SLIDING_LOG] = function()
  local MAX_ENTRIES = 10000
  local log = {}

  local function entry(c, index)
    return tonumber(call('LINDEX', KEYS[c.key], index)) or 0
  end

  local function timeAt(c, index)
    return math.abs(entry(c, index)) - c.shift
  end

  -- The newest entry is known to be live. Few others have expired as a rule, so gallop from the head.
  local function firstLive(c, size, horizon)
    local low, high = 0, 1
    while high < size and timeAt(c, high - 1) <= horizon do
      low, high = high, high * 2
    end
    high = min(high, size) - 1
    while low < high do
      local middle = floor((low + high) / 2)
      if timeAt(c, middle) <= horizon then low = middle + 1 else high = middle end
    end
    return low
  end

  function log.read(c, now)
    c.time, c.used, c.extra, c.shift, c.expired = now, 0, 0, 0, 0
    local size = redis.pcall('LLEN', KEYS[c.key])
    c.foreign = type(size) ~= 'number'
    if not c.foreign and size > 0 then
      local last = entry(c, -1)
      local newest = math.abs(last)
      c.foreign = not (newest < 9e15)
      if newest > now + FAR_AHEAD then
        newest, c.shift = now, newest - now
      end
      c.expired = size
      if not c.foreign and newest > now - c.period then
        c.expired = firstLive(c, size, max(now, newest) - c.period)
        c.time, c.used = newest, (last < 0 and -1 or 1) * (size - c.expired)
      end
    end
    if c.foreign then replaced = replaced + 1 end

    local excess = c.used + c.need - c.count
    if excess > 0 and excess <= c.used then
      c.extra = timeAt(c, c.expired + excess - 1)
    end
    return excess <= 0
  end

  local function tidy(c, key)
    if c.foreign then
      call('DEL', key)
    elseif c.expired > 0 then
      call('LTRIM', key, c.expired, -1)
    end
    if c.shift > 0 then
      for i, time in ipairs(call('LRANGE', key, 0, -1)) do
        time = math.abs(tonumber(time) or 0) - c.shift
        call('LSET', key, i - 1, integer(c.used < 0 and -time or time))
      end
    end
  end

  local function push(key, value, n)
    local copies = {}
    for i = 1, min(n, 1000) do copies[i] = value end
    for left = n, 1, -1000 do
      call('RPUSH', key, unpack(copies, 1, min(left, 1000)))
    end
  end

  function log.add(c, now, amount)
    local key, sign = KEYS[c.key], amount < 0 and -1 or 1
    tidy(c, key)
    local cancelled = min(sign * amount, max(-sign * c.used, 0))
    if cancelled > 0 then call('LTRIM', key, 0, -cancelled - 1) end
    local added = min(sign * amount - cancelled, MAX_ENTRIES)
    c.time, c.used = max(c.time, now), c.used + sign * (cancelled + added)
    push(key, integer(sign * c.time), added)
    -- Past the largest count, the oldest entries decide nothing.
    if sign * c.used > MAX_ENTRIES then
      call('LTRIM', key, -MAX_ENTRIES, -1)
      c.used = sign * MAX_ENTRIES
    end
    call('PEXPIRE', key, milliseconds(c.time + c.period - now))
  end

  function log.undo(c, now)
    if c.used > 0 and c.cost > 0 then
      log.add(c, now, 0)
      c.used = c.used - call('LREM', KEYS[c.key], -min(c.cost, MAX_ENTRIES), integer(c.wasTime))
    end
  end

  return log
end
