-- Ends the lease, and stores a record, keeps the old value or drops it. Returns as renew.lua does.
local action, ms, record = ARGV[2], ARGV[3], ARGV[4]
if not mine then
  -- A re-sent store finds its own value.
  return ours and head:sub(21) == token and 2 or 0
end
if action == 'store' and waited_for and tonumber(ms) < 1000 then
  -- Those who waited may still read a value that is too old for new callers.
  ms = '1000'
end
local done = false
if action == 'store' and ms ~= '0' then
  done = not redis.pcall('SET', key, record, 'PX', ms).err
elseif action == 'keep' and #head > 20 then
  done = type(redis.pcall('SETRANGE', key, 3, string.rep('\0', 17))) == 'number'
end
if not done then
  redis.call('DEL', key)
end
return waited_for and 2 or 1
