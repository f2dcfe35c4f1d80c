-- A ban's key holds a state whose used is the length of the last ban and whose extra is
-- its end, followed by the times of the recent strikes.

-- The penalty of the charge at hand. after is 0 if it has none.
local banKey, after, within, firstBan, maxBan
local readBan, strike

if wanted(2 ^ PENALTY) then
  local function saveBan(latest, length, ends, strikes)
    values[banKey] = pack(LONG, latest, length, ends) .. strikes
    lifetimes[banKey] = max(latest + within, ends + maxBan) - now
  end

  -- readBan returns the end of the ban in force, or 0.
  function readBan(op)
    local latest, length, ends, moved = load(banKey)
    if moved > 0 then
      ends = max(ends - moved, 0)
      if op ~= PEEK then saveBan(latest, length, ends, '') end
    end
    return ends > latest and ends > now and ends or 0
  end

  -- strike returns the end of the ban that it begins, or 0.
  function strike()
    local latest, length, ends = load(banKey)
    latest = max(latest, now)
    local value, first = values[banKey] or '', 25
    while first + 7 <= #value and unpackFrom('<d', value, first) <= latest - within do
      first = first + 8
    end
    local strikes = string.sub(value, first) .. pack('<d', latest)
    if #strikes / 8 < after then
      saveBan(latest, length, ends, strikes)
      return 0
    end
    if length > 0 and latest < ends + maxBan then
      length = min(max(2 * length, firstBan), maxBan)
    else
      length = firstBan
    end
    saveBan(latest, length, latest + length, '')
    return latest + length
  end
end
