-- Takes or keeps the turn to scan for a filter, for `ms`. With 0 it gives the turn up.
local key, token, ms = KEYS[1], ARGV[1], ARGV[2]
local holder = redis.pcall('GET', key)
if holder ~= token and redis.call('PTTL', key) > 0 then
  return 0
end
if ms == '0' then
  redis.call('DEL', key)
else
  redis.call('SET', key, token, 'PX', ms)
end
return 1
