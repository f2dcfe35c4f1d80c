-- A ban's key holds a state whose used is the length of the last ban and whose extra is
-- its end, followed by the times of the recent strikes.

local function saveBan(c, now, time, length, ends, strikes)
  values[c.banKey] = pack('<ddd', time, length, ends) .. strikes
  lifetimes[c.banKey] = max(time + c.within, ends + c.maxBan) - now
end

-- readBan returns the end of the ban in force, or 0.
local function readBan(c, now, op)
  local time, length, ends, shift = load(c.banKey, now)
  ends = max(ends - shift, 0)
  if shift > 0 and op ~= PEEK then saveBan(c, now, time, length, ends, '') end
  return ends > max(time, now) and ends or 0
end

-- strike returns the end of the ban that it begins, or 0.
local function strike(c, now)
  local time, length, ends = load(c.banKey, now)
  time = max(time, now)
  local value, first = values[c.banKey] or '', 25
  while first + 7 <= #value and unpackFrom('<d', value, first) <= time - c.within do
    first = first + 8
  end
  local strikes = string.sub(value, first) .. pack('<d', time)
  if #strikes / 8 < c.after then
    saveBan(c, now, time, length, ends, strikes)
    return 0
  end
  if length > 0 and time < ends + c.maxBan then
    length = min(max(2 * length, c.ban), c.maxBan)
  else
    length = c.ban
  end
  saveBan(c, now, time, length, time + length, '')
  return time + length
end
