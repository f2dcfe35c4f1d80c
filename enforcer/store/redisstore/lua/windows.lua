-- The value is a plain integer, so that INCREX can work on the same key.
if wanted(2 ^ CLOCK_WINDOW) then
  local function read()
    time, used, extra, shift = now, values[key] or 0, 0, 0
    if used ~= 0 then
      used = tonumber(used)
      if not used or used % 1 ~= 0 or used > MAX_USED or used < -MAX_USED then
        used, values[key], replaced = 0, false, replaced + 1
      end
    end
    return used + need <= count
  end

  local function add(amount)
    addUsed(amount)
    values[key], lifetimes[key] = integer(used), period > now and period - now or 0
  end

  algorithms[CLOCK_WINDOW] = { read = read, add = add, undo = function() add(giveBack(cost)) end }
end

-- extra is the window's start. It is stored as the window's age, which is shorter and needs no rebasing.
if wanted(2 ^ REQUEST_WINDOW) then
  local function read()
    time, used, extra, shift = load(key)
    extra = time - extra
    if now > time then time = now end
    if used == 0 or time >= extra + period then used, extra = 0, time end
    return used + need <= count
  end

  local function add(amount)
    addUsed(amount)
    save(time - extra, extra + period)
  end

  local function undo(_, _, start)
    if start == extra then add(giveBack(cost)) end
  end

  algorithms[REQUEST_WINDOW] = { read = read, add = add, undo = undo }
end

-- extra is the previous window's count.
if wanted(2 ^ SLIDING_WINDOW) then
  local function read()
    time, used, extra, shift = load(key)
    if now > time then
      local passed = (now - now % period) - (time - time % period)
      if passed == period then
        used, extra = 0, max(used, 0)
      elseif passed > period then
        used, extra = 0, 0
      end
      time = now
    end
    return extra * (period - time % period) <= (count - used - need) * period
  end

  local function add(amount)
    addUsed(amount)
    save(extra, time - time % period + 2 * period)
  end

  local function refund(n)
    local amount = giveBack(n)
    extra = max(extra - (n + amount), 0)
    add(amount)
  end

  local function undo(charged)
    local passed = (time - time % period) - (charged - charged % period)
    if passed == 0 then
      add(giveBack(cost))
    elseif passed == period then
      extra = max(extra - cost, 0)
      add(0)
    end
  end

  algorithms[SLIDING_WINDOW] = { read = read, add = add, refund = refund, undo = undo }
end
