-- extra is the end of the running month. Package algorithm explains the limit's capacity, and its period, which is an End.

local function lengths(limit)
  local following = limit.capacity % LENGTH_BASE
  return (limit.capacity - following) / LENGTH_BASE * 1e6, following * 1e6
end

local function read(counter, limit, now, need)
  local time, used, ends, skew = load(counter.key, now)
  local ownEnd, this, following = limit.period, lengths(limit)
  -- What was written between two months is a grant that waits for the next.
  local waiting = time + skew >= ends and now < time + this
  if now > time then time = now end
  if skew > 0 and ownEnd > 0 and ends > ownEnd + following then ends = ownEnd end
  if time >= ends then
    if not waiting then used = 0 end
    if ownEnd > 0 then ends = ownEnd - this < ends and ownEnd + following or ownEnd end
  end
  counter.time = time
  counter.used = used
  counter.extra = ends
  counter.skew = skew
  return used + need <= limit.count
end

-- The key outlives its month for as long as a month with another day could overlap that. No month is a seventh longer than another.
local function add(counter, limit, now, amount)
  local _, following = lengths(limit)
  local time, ends = counter.time, counter.extra
  save(counter.key, time, addUsed(counter, amount), ends, max(time, ends) + math.floor(following * 8 / 7) - now)
end

local function undo(counter, limit, now)
  if counter.charged.extra == counter.extra then
    add(counter, limit, now, -refundable(counter, counter.cost))
  end
end

local function topUp(counter, limit, now, amount)
  if counter.charged.extra == counter.extra then add(counter, limit, now, amount) end
end

transitions[ID.BillingWindow] = { read = read, add = add, undo = undo, topUp = topUp }
