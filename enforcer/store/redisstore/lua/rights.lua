-- Redis does not roll back a script that fails. So a script that writes as it goes first makes sure that the
-- ACL allows every command that it may use. A job that is sent alone does so too, because Redis 7.0's own
-- error does not name the command.

if redis.acl_check_cmd then
  local key, allows = KEYS[#KEYS], redis.acl_check_cmd
  -- lacks returns the command if it is forbidden. The arguments are as many as the command needs.
  local function lacks(command, ...) return not allows(command, key, ...) and command end
  local _, _, stringKeys = unpackFrom('<ddI', ARGV[#ARGV - 1])
  local log, filter, set = transitions[ID.SlidingLog], transitions[ID.BloomFilter], transitions[ID.Concurrency]
  local command = stringKeys > 0 and (lacks('mget') or lacks('set', ''))
    or log and (lacks('llen') or lacks('lindex', '') or lacks('lrange', '', '') or lacks('lset', '', '')
      or lacks('ltrim', '', '') or lacks('lrem', '', '') or lacks('rpush', ''))
    or filter and (lacks('getbit', '') or lacks('bitfield'))
    or set and (lacks('zadd', '', '') or lacks('zcard') or lacks('zcount', '', '') or lacks('zscore', '')
      or lacks('zrem', '') or lacks('zremrangebyrank', '', ''))
    or (log or filter or set) and (lacks('expire', '') or lacks('del'))
  if command then return redis.error_reply("NOPERM this user has no permissions to run the '" .. command .. "' command") end
end

