-- The key is a list of times, oldest first, one for each unit of cost. While a grant
-- lasts it holds negated times instead, one for each unit granted.
if wanted(2 ^ SLIDING_LOG) then
  -- read leaves these for add: how many entries no longer count, and whether the key is not a log.
  local expired, foreign

  local function entry(index)
    return tonumber(call('LINDEX', KEYS[key], index)) or 0
  end

  local function timeAt(index)
    return math.abs(entry(index)) - shift
  end

  -- The newest entry is known to be live. Few others have expired as a rule, so gallop from the head.
  local function firstLive(size, horizon)
    local low, high = 0, 1
    while high < size and timeAt(high - 1) <= horizon do
      low, high = high, high * 2
    end
    high = min(high, size) - 1
    while low < high do
      local middle = math.floor((low + high) / 2)
      if timeAt(middle) <= horizon then low = middle + 1 else high = middle end
    end
    return low
  end

  local function read()
    time, used, extra, shift, expired = now, 0, 0, 0, 0
    local size = redis.pcall('LLEN', KEYS[key])
    foreign = type(size) ~= 'number'
    if not foreign and size > 0 then
      local last = entry(-1)
      local newest = math.abs(last)
      foreign, expired = not (newest < 9e15), size
      if newest > now + FAR_AHEAD then newest, shift = now, newest - now end
      if not foreign and newest > now - period then
        expired = firstLive(size, max(now, newest) - period)
        time, used = newest, (last < 0 and -1 or 1) * (size - expired)
      end
    end

    local excess = used + need - count
    if excess > 0 and excess <= used then extra = timeAt(expired + excess - 1) end
    return excess <= 0
  end

  local function tidy(list)
    if foreign then
      replaced = replaced + call('DEL', list)
    elseif expired > 0 then
      call('LTRIM', list, expired, -1)
    end
    if shift > 0 then
      for i, text in ipairs(call('LRANGE', list, 0, -1)) do
        local moved = math.abs(tonumber(text) or 0) - shift
        call('LSET', list, i - 1, integer(used < 0 and -moved or moved))
      end
    end
  end

  local function push(list, value, n)
    local copies = { value }
    for i = 2, min(n, 1000) do copies[i] = value end
    for left = n, 1, -1000 do
      call('RPUSH', list, unpack(copies, 1, min(left, 1000)))
    end
  end

  local function add(amount)
    local list, sign = KEYS[key], amount < 0 and -1 or 1
    tidy(list)
    local cancelled = min(sign * amount, max(-sign * used, 0))
    if cancelled > 0 then call('LTRIM', list, 0, -cancelled - 1) end
    local added = min(sign * amount - cancelled, MAX_ENTRIES)
    time, used = max(time, now), used + sign * (cancelled + added)
    push(list, integer(sign * time), added)
    -- Past the largest count, the oldest entries decide nothing.
    if sign * used > MAX_ENTRIES then
      call('LTRIM', list, -MAX_ENTRIES, -1)
      used = sign * MAX_ENTRIES
    end
    call('EXPIRE', list, seconds(time + period - now))
  end

  local function undo(charged)
    if used > 0 and cost > 0 then
      add(0)
      used = used - call('LREM', KEYS[key], -min(cost, MAX_ENTRIES), integer(charged))
    end
  end

  algorithms[SLIDING_LOG] = { read = read, add = add, undo = undo }
end
