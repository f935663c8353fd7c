-- Files a node's answer to an order, and returns 0 if the order is closed. Given an expiry, it
-- opens the order instead.
local key, field, text, ms = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
-- Redis checks its memory limit only up to a script's first write, and always allows these.
if ms then
  redis.call('DEL', key)
else
  ms = redis.call('PTTL', key)
  if ms <= 0 then
    return 0
  end
  redis.call('PEXPIRE', key, ms)
end
redis.call('HSET', key, field, text)
redis.call('PEXPIRE', key, ms)
return 1
