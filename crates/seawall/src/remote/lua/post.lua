-- Sets a key with an expiry, even in a Redis that is full. Given a pattern, it leaves an expiring
-- value that matches. Returns the value that stands.
local key, ms, value, pattern = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
if pattern then
  local old = redis.pcall('GETRANGE', key, 0, 63)
  if type(old) == 'string' and old:match(pattern) and redis.call('PTTL', key) > 0 then
    return old
  end
end
redis.call('DEL', key)
redis.call('SET', key, value, 'PX', ms)
return value
