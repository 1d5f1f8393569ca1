-- The operations on one app's sessions. Each is atomic, and all times are the store's, so instances need no common clock.
--
-- Format 1, which every later release has to read:
--   PREFIX:{APP}:KEY        A hash for each session: format, id, created and accessed (ms), timeout (s), version, and
--                           unclaimed until a client has come back. For each attribute 'a' .. name holds the serialized
--                           object and '@a' .. name the version that wrote it; the container's notes have 'n' for 'a'.
--                           'g' and '@g', if they are there, are the attributes that share objects, serialized together.
--                           While its end is being reported it has taker (a token) and taken (ms).
--   PREFIX:{APP}:deadlines  Keys by when they expire (ms). A session lives only while its deadline is in the future.
--   PREFIX:{APP}:unclaimed  The keys of unclaimed sessions, by age.
--   PREFIX:{APP}:probe      Exists only within an operation.
--
-- An operation whose answer is lost is sent again, so each can be repeated without harm.

local FORMAT = '1'
-- An expired session waits this long for an instance to tell its listeners. Then the store drops it.
local GRACE = 3600 * 1000
local FOREVER = 100 * 365 * 86400
local BATCH = 100
-- An instance that takes a session and does not delete it within this time has not got the answer.
local TAKING = 10 * 1000

local session, deadlines, unclaimed, probe = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local key = ARGV[2]

local function adds_data()
  if ARGV[1] ~= 'save' then return ARGV[1] == 'create' end
  for i = 5, #ARGV, 3 do
    if ARGV[i] ~= 'remove' then return true end
  end
  return false
end

-- A full store refuses only the first write of a script, and never a deletion. So sessions can still be read and ended.
if not adds_data() then redis.call('DEL', probe) end

local function read_clock()
  local clock = redis.pcall('TIME')
  if not clock.err then return clock[1] * 1000000 + clock[2] end
  -- The rights to read and write do not include TIME, but the life that a key has left tells the time too.
  local far = 9000000000000
  redis.call('SET', probe, '')
  redis.call('PEXPIREAT', probe, far)
  local left = redis.call('PTTL', probe)
  redis.call('DEL', probe)
  return (far - left) * 1000
end

local micros = read_clock()
local now = math.floor(micros / 1000)

local function lives(which)
  return (tonumber(redis.call('ZSCORE', deadlines, which)) or 0) > now
end

local function read_head()
  local row = redis.call('HMGET', session, 'format', 'id', 'created', 'accessed', 'timeout', 'version', 'unclaimed')
  if not row[1] then return nil end
  if row[1] ~= FORMAT then error('a session has the format ' .. row[1] .. ', which needs a later release of Serval', 0) end
  return { id = row[2], created = row[3], accessed = row[4], timeout = row[5], version = row[6], unclaimed = row[7] }
end

local function live_head()
  return lives(key) and read_head()
end

local function outlast(index, life)
  if redis.call('PTTL', index) < life then redis.call('PEXPIRE', index, life + GRACE) end
end

local function touch(timeout, lease)
  local life = (tonumber(timeout) > 0 and math.max(timeout, lease) or FOREVER) * 1000
  redis.call('ZADD', deadlines, now + life, key)
  redis.call('PEXPIRE', session, life + GRACE)
  outlast(deadlines, life + GRACE)
  return life
end

-- The head and, unless the caller knows this version, each field with its stamp. Values that it knows are left empty.
local function describe(head, known)
  local reply = { head.id, head.created, head.accessed, head.timeout, head.version }
  if tonumber(head.version) == known then return reply end
  for _, name in ipairs(redis.call('HKEYS', session)) do
    if string.sub(name, 1, 1) == '@' then
      local field, stamp = string.sub(name, 2), redis.call('HGET', session, name)
      reply[#reply + 1] = field
      reply[#reply + 1] = stamp
      reply[#reply + 1] = tonumber(stamp) > known and redis.call('HGET', session, field) or ''
    end
  end
  return reply
end

local operations = {}

-- At the limit, the oldest session that no client came back to expires. Without one there is no answer.
function operations.create(id, timeout, lease, limit)
  local head = read_head()
  if head then return head.id == id and lives(key) and describe(head, 0) end
  while redis.call('ZCARD', deadlines) - redis.call('ZCOUNT', deadlines, '-inf', now) >= tonumber(limit) do
    local oldest = redis.call('ZRANGE', unclaimed, 0, 0)[1]
    if not oldest then return false end
    redis.call('ZADD', deadlines, 'XX', 0, oldest)
    redis.call('ZREM', unclaimed, oldest)
  end
  redis.call('HSET', session, 'format', FORMAT, 'id', id, 'created', now, 'accessed', now, 'timeout', timeout,
    'version', micros, 'unclaimed', 1)
  redis.call('ZADD', unclaimed, now, key)
  outlast(unclaimed, touch(timeout, lease) + GRACE)
  return { id, now, now, timeout, micros }
end

-- With the right id this is an access. With an empty one it is only a look.
function operations.open(id, known, lease)
  local head = live_head()
  if not head or id ~= '' and id ~= head.id then return false end
  if id ~= '' then
    redis.call('HSET', session, 'accessed', now)
    touch(head.timeout, lease)
    if head.unclaimed then
      redis.call('HDEL', session, 'unclaimed')
      redis.call('ZREM', unclaimed, key)
    end
  end
  return describe(head, tonumber(known))
end

-- An empty timeout stays as it is, and so does the deadline with an empty lease. Then come action, field and value for
-- each change. Answers with the versions before and after.
function operations.save(timeout, lease)
  local head = live_head()
  if not head then return false end
  -- From the clock, so that a store that has gone back to a snapshot does not use a version twice.
  local version = #ARGV > 4 and math.max(head.version + 1, micros) or head.version
  -- This write comes before any removal, so that a full store refuses the whole.
  redis.call('HSET', session, 'version', version, 'timeout', timeout ~= '' and timeout or head.timeout)
  for i = 5, #ARGV, 3 do
    local action, field = ARGV[i], ARGV[i + 1]
    if action == 'remove' then
      redis.call('HDEL', session, field, '@' .. field)
    elseif action == 'set' or redis.call('HEXISTS', session, field) == 1 then
      redis.call('HSET', session, field, ARGV[i + 2], '@' .. field, version)
    end
  end
  if lease ~= '' then touch(timeout ~= '' and timeout or head.timeout, lease) end
  return { head.version, version }
end

-- Answers if the session lives under this id.
function operations.has(id)
  local head = live_head()
  return head and head.id == id and {} or false
end

-- Answers with the id that it had.
function operations.rename(id)
  local head = live_head()
  if not head then return false end
  redis.call('HSET', session, 'id', id)
  return { head.id }
end

function operations.delete()
  if not lives(key) then
    redis.call('ZREM', deadlines, key)
    redis.call('DEL', session)
  end
  return false
end

-- Ends the session, and answers one taker with all that it held. That one deletes it.
function operations.take(when, token)
  if when == 'if due' and lives(key) then return false end
  redis.call('ZADD', deadlines, 'XX', 0, key)
  redis.call('ZREM', unclaimed, key)
  local head = read_head()
  if not head then return operations.delete() end
  local taking = redis.call('HMGET', session, 'taker', 'taken')
  if taking[1] and taking[1] ~= token and now - taking[2] < TAKING then return false end
  redis.call('HSET', session, 'taker', token, 'taken', now)
  redis.call('PEXPIRE', session, GRACE)
  return describe(head, 0)
end

-- The number of live sessions, and the keys of some that have expired.
function operations.due()
  local reply = redis.call('ZRANGEBYSCORE', deadlines, '-inf', now, 'LIMIT', 0, BATCH)
  table.insert(reply, 1, redis.call('ZCOUNT', deadlines, now + 1, '+inf'))
  return reply
end

-- Those of the given keys whose sessions no longer live.
function operations.ended()
  local reply = {}
  for i = 3, #ARGV do
    if not lives(ARGV[i]) then reply[#reply + 1] = ARGV[i] end
  end
  return reply
end

return operations[ARGV[1]](ARGV[3], ARGV[4], ARGV[5], ARGV[6])
