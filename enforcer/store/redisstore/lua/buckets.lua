-- A token is worth period units of credit, and each microsecond earns count of them. The whole
-- tokens missing (used) and the credit toward the next (extra) are kept apart, so neither is rounded.
if wanted(2 ^ TOKEN_BUCKET) or wanted(2 ^ LEAKY_BUCKET) then
  local function refill(earned)
    local credit = extra + earned
    local tokens = credit / period
    tokens = tokens - tokens % 1
    if tokens >= used then
      used, extra = 0, 0
    else
      credit = credit - tokens * period
      used, extra = used - tokens, credit >= 0 and credit < period and credit or 0
    end
  end

  local function read()
    time, used, extra, shift = load(key)
    local elapsed = 0
    if now > time then time, elapsed = now, now - time end
    if used > 0 then
      refill(elapsed * count)
    elseif used < 0 and time < extra - shift then
      extra = extra - shift
    else
      used, extra = 0, 0
    end

    local excess = used + need - capacity
    if kind == LEAKY_BUCKET then
      return excess <= 0 and (used <= 0 or used * period - extra <= maxDelay * count)
    end
    return excess <= 0 or (need <= capacity and excess * period - extra <= maxDelay * count)
  end

  local function add(amount)
    local before = used
    addUsed(amount)
    -- A key lives for at least a period, so that its usage outlasts a cut in the rate.
    local lifetime = period
    if used < 0 then
      if amount < 0 then extra = time + max(period, DAY) end
      lifetime = extra - time
    elseif used == 0 or before < 0 then
      extra = 0
    end
    if used > count then
      lifetime = min(used * period / max(count, 1), MAX_LIFETIME)
    end
    save(extra, time + lifetime)
  end

  -- If the bucket could have filled up since, a part of the charge is forgotten already.
  local function undo(wasTime, wasUsed, wasExtra)
    local level = wasUsed * period - wasExtra - max(time - wasTime, 0) * count
    if level > 0 and used > 0 then
      refill(min(cost * period, level))
      add(0)
    end
  end

  algorithms[TOKEN_BUCKET] = { read = read, add = add, undo = undo }
  algorithms[LEAKY_BUCKET] = algorithms[TOKEN_BUCKET]
end
