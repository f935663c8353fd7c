-- Lists a member in a sorted set for some milliseconds, and returns how many are listed. With no
-- member, returns them all. A score is the time at which its member drops out.
local key, ms, member = KEYS[1], tonumber(ARGV[1]), ARGV[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- Redis checks its memory limit only up to a script's first write, and always allows this one.
if type(redis.pcall('ZREMRANGEBYSCORE', key, '-inf', string.format('%.0f', now))) ~= 'number' then
  redis.call('DEL', key)
end
redis.call('ZREMRANGEBYSCORE', key, string.format('%.0f', now + 2 * ms), '+inf')
if not member then
  return redis.call('ZRANGE', key, 0, -1)
end
redis.call('ZADD', key, string.format('%.0f', now + ms), member)
redis.call('PEXPIRE', key, ms)
return redis.call('ZCARD', key)
