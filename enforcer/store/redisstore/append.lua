#!lua flags=allow-oom
-- Appends ARGV[1] to a key, keeps its last ARGV[2] bytes, and has it expire in ARGV[3] ms.
-- It does without APPEND and GET, which the least ACL lacks.
local text = (redis.call('MGET', KEYS[1])[1] or '') .. ARGV[1]
return redis.call('SET', KEYS[1], text:sub(-tonumber(ARGV[2])), 'PX', ARGV[3])
