-- Extends the lease. Returns 0 if it is lost, 1 if it stands, 2 if another node also waits.
if not mine then
  return 0
end
redis.call('SETRANGE', key, 12, struct.pack('>I8', now() + ARGV[2]))
keep_for(ARGV[2])
return waited_for and 2 or 1
