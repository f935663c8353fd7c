-- Shared by the scripts that touch an entry. envelope.rs describes the bytes.
local key, token = KEYS[1], ARGV[1]
local MAGIC = 'SW\1'
local head = redis.pcall('GETRANGE', key, 0, 27)
local ours = type(head) == 'string' and #head >= 20 and head:sub(1, 3) == MAGIC
local mine = ours and head:sub(5, 12) == token
local waited_for = ours and head:byte(4) == 1

local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function keep_for(ms)
  if redis.call('PTTL', key) < tonumber(ms) then
    redis.call('PEXPIRE', key, ms)
  end
end

