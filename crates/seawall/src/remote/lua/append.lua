-- Appends a record, if one is given, and returns the id of the log's head. log.rs explains the ids.
local key, ms, kept, weight, record = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]
-- Redis checks its memory limit only up to a script's first write, and always allows this one.
redis.call('PEXPIRE', key, ms)
local last = redis.pcall('XREVRANGE', key, '+', '-', 'COUNT', 1)
local epoch, offset
if last[1] then
  epoch, offset = last[1][1]:match('^(%d+)-(%d+)$')
end
if not epoch or #offset > 15 then
  local time = redis.call('TIME')
  epoch, offset = time[1] .. string.format('%06d', time[2]), '0'
  redis.call('DEL', key)
  redis.call('XADD', key, epoch .. '-0', '1', '')
  redis.call('PEXPIRE', key, ms)
end
if record == '' then
  return epoch .. '-' .. offset
end
local id = epoch .. string.format('-%.0f', offset + weight)
local oldest = epoch .. string.format('-%.0f', math.max(0, offset - kept))
local added = redis.pcall('XADD', key, 'MINID', '~', oldest, id, '1', record)
if type(added) ~= 'string' then
  -- Somebody else changed the stream. The next try starts a new epoch.
  redis.call('DEL', key)
end
return added
