-- Returns a generation, starting one if there is none, and keeps it for at least `ms`.
local key, fresh, ms = KEYS[1], ARGV[1], ARGV[2]
local found = redis.pcall('GET', key)
if type(found) ~= 'string' or #found ~= #fresh or found:sub(1, 4) ~= fresh:sub(1, 4) then
  redis.call('SET', key, fresh, 'PX', ms)
  return fresh
end
if redis.call('PTTL', key) < tonumber(ms) then
  redis.call('PEXPIRE', key, ms)
end
return found
