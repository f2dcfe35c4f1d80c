-- The key is one block of the filter, a bitmap of c.capacity bits. c.bits holds the
-- identity's positions in it, two bytes each. c.period is the time left in the window.
builders[BLOOM_FILTER] = function()
  local filter = {}

  local function positions(c)
    return { unpackFrom('<' .. string.rep('H', #c.bits / 2), c.bits) }, #c.bits / 2
  end

  function filter.read(c, now)
    c.time, c.used, c.extra, c.shift, c.foreign = now, 0, 0, 0, false
    -- A newcomer is known by its first clear bit, which is most often the first of all.
    local bits, n = positions(c)
    for i = 1, n do
      local set = redis.pcall('GETBIT', KEYS[c.key], bits[i])
      if set ~= 1 then
        c.foreign = set ~= 0
        if c.foreign then replaced = replaced + 1 end
        return true
      end
    end
    c.used = 1
    return false
  end

  function filter.add(c)
    local key = KEYS[c.key]
    if c.foreign then call('DEL', key) end
    -- Adding 0 to the last bit makes Redis allocate the block once, at its exact size.
    local args = { 'BITFIELD', key, 'INCRBY', 'u1', c.capacity - 1, '0' }
    local bits, n = positions(c)
    for i = 1, n do
      local at = 4 * i + 2
      args[at + 1], args[at + 2], args[at + 3], args[at + 4] = 'SET', 'u1', bits[i], '1'
    end
    call(unpack(args))
    call('PEXPIRE', key, milliseconds(c.period))
    c.used = 1
  end

  return filter
end
