-- Takes the lease. Returns the time of the grant, 0 if another has it, or -1 if there is a value
-- that the caller has not seen. A writer takes it from anyone, and anyone may take it back.
local ms, seen, writer = ARGV[2], ARGV[3], ARGV[4] == 'write'
local time = now()
if ours and not writer and not mine then
  local stored = head:sub(21)
  if stored ~= '' and stored ~= seen then
    return -1
  end
  local left = struct.unpack('>I8', head, 13) - time
  if left > 0 and left <= 2 * ms then
    if not waited_for then
      redis.pcall('SETRANGE', key, 3, '\1')
    end
    return 0
  end
end
local lease = token .. struct.pack('>I8', writer and 0 or time + ms)
if ours then
  redis.call('SETRANGE', key, 4, lease)
  keep_for(ms)
else
  redis.call('SET', key, MAGIC .. '\0' .. lease, 'PX', ms)
end
return time
