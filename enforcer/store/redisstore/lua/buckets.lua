-- A token is worth c.period units of credit, and each microsecond earns c.count of them.
-- Whole tokens and the credit toward the next are kept apart, so neither is ever rounded.
local function newBucket(leaky)
  local DAY = 86400e6
  local MAX_LIFETIME = 3660 * DAY
  local bucket = {}

  local function refill(used, credit, period)
    local tokens = floor(credit / period)
    if tokens >= used then return 0, 0 end
    credit = credit - tokens * period
    if credit < 0 or credit >= period then credit = 0 end
    return used - tokens, credit
  end

  function bucket.read(c, now)
    local count, period = c.count, c.period
    local time, used, extra, shift = load(c.key, now)
    local elapsed = 0
    if now > time then time, elapsed = now, now - time end
    if used > 0 then
      used, extra = refill(used, extra + elapsed * count, period)
    elseif used < 0 and time < extra - shift then
      extra = extra - shift
    else
      used, extra = 0, 0
    end
    c.time, c.used, c.extra, c.shift = time, used, extra, shift

    local excess = used + c.need - c.capacity
    if leaky then
      return excess <= 0 and (used <= 0 or used * period - extra <= c.maxDelay * count)
    end
    return excess <= 0 or (c.need <= c.capacity and excess * period - extra <= c.maxDelay * count)
  end

  function bucket.add(c, now, amount)
    local before, used = c.used, bounded(c.used + amount)
    -- A key lives for at least a period, so that its usage outlasts a cut in the rate.
    local lifetime = c.period
    if used < 0 then
      if amount < 0 then c.extra = c.time + max(c.period, DAY) end
      lifetime = c.extra - c.time
    elseif used == 0 or before < 0 then
      c.extra = 0
    end
    if used > c.count then
      lifetime = min(floor(used * c.period / max(c.count, 1)), MAX_LIFETIME)
    end
    c.used = used
    save(c, lifetime + c.time - now)
  end

  -- If the bucket could have filled up since, a part of the charge is forgotten already.
  function bucket.undo(c, now)
    local level = c.wasUsed * c.period - c.wasExtra - max(c.time - c.wasTime, 0) * c.count
    if level > 0 and c.used > 0 then
      c.used, c.extra = refill(c.used, c.extra + min(c.cost * c.period, level), c.period)
      bucket.add(c, now, 0)
    end
  end

  return bucket
end

builders[TOKEN_BUCKET] = function() return newBucket(false) end
builders[LEAKY_BUCKET] = function() return newBucket(true) end
