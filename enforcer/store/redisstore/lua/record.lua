-- A script has this file only if one of its charges has a record. store.Record says what one is for.
--
-- A record holds these, and then the time, used and extra that its charge left behind:
--
--   openUntil  when it lapses, or 0 if it has been settled or needs no settling
--   keptUntil  until when it is kept in any case
--   repeats    how many repeats were admitted on the strength of it
--   cost       what was charged

local recordForm, recordBytes = '<ddddddd', 56

-- readRecord fills in counter.record. It sets counter.recorded if that is open or kept, and counter.spared if the operation
-- must leave the counter as it is. It returns whether the charge is a repeat, which gets the recorded state and is never denied.
local function readRecord(counter, spans, op, now)
  local value, r = values[counter.recordKey], counter.record
  if not r then
    r = { openUntil = 0, keptUntil = 0, repeats = 0, cost = 0, time = 0, used = 0, extra = 0 }
    counter.record = r
  end
  if not value or #value ~= recordBytes then
    r.openUntil, r.keptUntil, r.repeats = 0, 0, 0
    counter.recorded, counter.spared = false, op >= SETTLE
    return false
  end
  r.openUntil, r.keptUntil, r.repeats, r.cost, r.time, r.used, r.extra = unpackFrom(recordForm, value)
  local open = r.openUntil > now
  local recorded = open or r.keptUntil > now and (op > ADJUST or spans.keep > 0)
  counter.recorded = recorded
  if op > ADJUST then
    counter.spared = op == UNDO and r.repeats > 0 or op >= SETTLE and not open
    return false
  end
  counter.spared = recorded
  if recorded then counter.time, counter.used, counter.extra, counter.bannedUntil = r.time, r.used, r.extra, 0 end
  return recorded
end

-- settle raises a recorded charge to counter.cost. If that is lower, it readies the counter for an undo,
-- and returns true unless the counter has been reset since.
local function settle(counter, limit, now)
  local change = counter.cost - counter.record.cost
  if counter.cost == KEEP_COST or change == 0 then return false end
  counter.charged, counter.cost = counter.record, -change
  if change < 0 then
    local reset = values[counter.resetKey]
    return not reset or #reset ~= recordBytes or select(5, unpackFrom(recordForm, reset)) < counter.record.time
  end
  local topUp = limit.transition.topUp or limit.transition.add
  topUp(counter, limit, now, change)
  return false
end

-- A slot can be gone before its time: after a reset, or if an enforcer whose clock is a little ahead saw it lapse.
local function renew(counter, limit, now)
  if limit.transition.renew and not limit.transition.renew(counter, limit, now) then
    counter.spared, counter.record.openUntil = true, now
  end
end

-- writeRecord brings the record up to date, once the operation has changed the counter. It returns the record's number in the reply.
local function writeRecord(counter, spans, op, now, admitted)
  local r, key = counter.record, counter.recordKey
  local openUntil, keptUntil, repeats = r.openUntil, r.keptUntil, r.repeats
  local before = counter.recorded and -(openUntil + 1) or openUntil + 1
  if admitted and counter.recorded then
    repeats = repeats + 1
  elseif admitted then
    -- The counter has the fields that the record needs.
    r, repeats = counter, 0
    openUntil, keptUntil = spans.hold > 0 and now + spans.hold or 0, now + spans.keep
  elseif counter.spared then
    return before
  elseif op == RESET then
    r.time, r.used, r.extra, keptUntil = now, 0, 0, now + spans.hold
  elseif op == UNDO then
    openUntil, keptUntil = 0, 0
  elseif op == SETTLE then
    openUntil, keptUntil = 0, max(keptUntil, now + spans.keep)
  elseif op == RENEW then
    openUntil = max(openUntil, now + spans.hold)
  else
    return before
  end
  if openUntil == 0 and keptUntil <= now then
    -- The record is no longer needed. A call that spans slots may delete nothing, so it leaves an empty one that soon expires.
    values[key], lifetimes[key] = spansSlots and '', 0
  else
    values[key] = pack(recordForm, openUntil, keptUntil, repeats, r.cost, r.time, r.used, r.extra)
    lifetimes[key] = max(keptUntil, openUntil + LAPSED_RECORDS) - now
  end
  return before
end
