-- The key is one block of the filter, a bitmap of capacity bits. bits lists the identity's positions in it.
if wanted(2 ^ BLOOM_FILTER) then
  -- read leaves this for add: whether the key is not a bitmap.
  local foreign

  -- A newcomer is known by its first clear bit, which is most often the first of all.
  local function read()
    time, used, extra, shift = now, 0, 0, 0
    for _, position in ipairs(bits) do
      local set = redis.pcall('GETBIT', KEYS[key], position)
      if set ~= 1 then
        foreign = set ~= 0
        return true
      end
    end
    foreign, used = false, 1
    return false
  end

  -- The command is kept from charge to charge. Adding 0 to the block's last bit
  -- makes Redis allocate it once, at its exact size.
  local command = { 'BITFIELD', '', 'INCRBY', 'u1', 0, '0' }

  local function add()
    if foreign then replaced = replaced + call('DEL', KEYS[key]) end
    command[2], command[5] = KEYS[key], capacity - 1
    for i = 1, #bits do
      local at = 4 * i + 2
      if not command[at + 1] then
        command[at + 1], command[at + 2], command[at + 3], command[at + 4] = 'SET', 'u1', 0, '1'
      end
      command[at + 3] = bits[i]
    end
    call(unpack(command, 1, 4 * #bits + 6))
    call('EXPIRE', KEYS[key], seconds(max(period - now, 0)))
    used = 1
  end

  algorithms[BLOOM_FILTER] = { read = read, add = add }
end
