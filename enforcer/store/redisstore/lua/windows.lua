-- The value is a plain integer, so that INCREX can work on the same key.
-- c.period is the time left in the window.
builders[CLOCK_WINDOW] = function()
  local window = {}

  function window.read(c, now)
    local used = values[c.key] or 0
    if type(used) == 'string' then
      used = tonumber(used)
      if not used or used % 1 ~= 0 or used ~= bounded(used) then
        used, replaced = 0, replaced + 1
      end
      values[c.key] = used
    end
    c.time, c.used, c.extra, c.shift = now, used, 0, 0
    return used + c.need <= c.count
  end

  function window.add(c, _, amount)
    c.used = bounded(c.used + amount)
    values[c.key], lifetimes[c.key] = c.used, c.period
  end

  function window.undo(c, now)
    window.add(c, now, giveBack(c, c.cost))
  end

  return window
end

builders[REQUEST_WINDOW] = function()
  local window = {}

  function window.read(c, now)
    local time, used, start, shift = load(c.key, now)
    time, start = max(time, now), start - shift
    if used == 0 or time >= start + c.period then
      used, start = 0, time
    end
    c.time, c.used, c.extra, c.shift = time, used, start, shift
    return used + c.need <= c.count
  end

  function window.add(c, now, amount)
    c.used = bounded(c.used + amount)
    save(c, c.extra + c.period - now)
  end

  function window.undo(c, now)
    if c.extra == c.wasExtra then
      window.add(c, now, giveBack(c, c.cost))
    end
  end

  return window
end

builders[SLIDING_WINDOW] = function()
  local window = {}

  function window.read(c, now)
    local period = c.period
    local time, used, previous, shift = load(c.key, now)
    if now > time then
      local passed = (now - now % period) - (time - time % period)
      if passed == period then
        used, previous = 0, max(used, 0)
      elseif passed > period then
        used, previous = 0, 0
      end
      time = now
    end
    c.time, c.used, c.extra, c.shift = time, used, previous, shift
    return previous * (period - time % period) <= (c.count - used - c.need) * period
  end

  function window.add(c, now, amount)
    c.used = bounded(c.used + amount)
    save(c, c.time - c.time % c.period + 2 * c.period - now)
  end

  function window.refund(c, now, n)
    local amount = giveBack(c, n)
    c.extra = max(c.extra - (n + amount), 0)
    window.add(c, now, amount)
  end

  function window.undo(c, now)
    local passed = (c.time - c.time % c.period) - (c.wasTime - c.wasTime % c.period)
    if passed == 0 then
      window.add(c, now, giveBack(c, c.cost))
    elseif passed == c.period then
      c.extra = max(c.extra - c.cost, 0)
      window.add(c, now, 0)
    end
  end

  return window
end
