-- What every script starts with. Each key begins with "{PREFIX}:", a hash tag, so a cluster keeps them together.
--
--   meta             hash   format, revision, the last run id and event number, pending runs of each queue
--   definitions      hash   job -> author and definition
--   births           hash   job -> when it was first defined
--   jobs             hash   job -> limits, cursor and counts (jobs.lua)
--   runs, args       hash   ref -> the run (runs.lua), and its arguments
--   inbox            list   runs that were enqueued singly and are not filed yet (inbox.lua)
--   details:ID       hash   a run's events, failed attempts and output
--   lane:STAGE:JOB   index  runs by due time, in each stage but running
--   keyed            index  runs with a key, by key, stage, job and due time
--   ready:JOB        index  ready runs in the order they start
--   heads:QUEUE      index  the first ready run of each job that is neither paused nor at its concurrency
--   timed            index  delayed and retrying runs by ready time
--   rate:JOB         index  recent starts of a job with a rate limit
--   owners, beats    hash   owner -> its description, and its last heartbeat
--   served:OWNER     set    the jobs it can run
--   held:OWNER       index  its running runs, by job and due time
--   reply:OWNER      hash   the answer to each part of its last batch
--   sent:SENDER      text   the answer to a connection's last write; it expires
--   events:JOB       index  a job's own events; `journal` has them all by time
--   totals:LENGTH:START:JOB
--                    hash   kind and bucket -> count and seconds; no JOB for all jobs; `totals` lists them
--   totals:new       hash   the same by hour and job too, until it is filed
--   receipts         hash   receipt -> when it was seen, and its run; `receipts:age` has them by time
--   memos            hash   name -> text
--
-- An index is a sorted set with all scores 0, and members of big-endian numbers, which sort as their bytes do. Unlike
-- a score, a member holds a time and an id together, so a range can start among many runs that are due at once.

local base, voice, sender, serial = KEYS[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local FIRST_ATTACHMENT = 5
local call, to_bytes, from_bytes = redis.call, struct.pack, struct.unpack
local SLICE = 4000 -- Lua's stack holds 8,000 values.

local function ref_of(id)
  return to_bytes('>I6', id)
end

-- Negative numbers would sort backwards, so all times before 1970 are one.
local function stamp(at)
  return to_bytes('>d', at > 0 and at or 0)
end

local function place(at, id)
  return stamp(at) .. ref_of(id)
end

local function call_with_all(command, key, values)
  for first = 1, #values, SLICE do
    call(command, key, unpack(values, first, math.min(first + SLICE - 1, #values)))
  end
end

local function fields_of(key, fields)
  local values = fields[1] and call('HMGET', key, unpack(fields, 1, math.min(SLICE, #fields))) or {}
  for first = SLICE + 1, #fields, SLICE do
    for offset, value in ipairs(call('HMGET', key, unpack(fields, first, math.min(first + SLICE - 1, #fields)))) do
      values[first + offset - 1] = value
    end
  end
  return values
end

-- A ring is only a hint, so a user who may not publish must not stop a script halfway.
local function ring(kind)
  redis.pcall('PUBLISH', base .. 'rings', voice .. kind)
end

-- For a write that is sent again when its reply was lost. `write` returns one value that MessagePack can hold.
local function once(write, ...)
  local key = base .. 'sent:' .. sender
  local earlier = call('GET', key)
  if earlier and from_bytes('>I6', earlier) >= serial then
    return earlier:sub(7)
  end
  local reply = cmsgpack.pack(write(...) or false)
  call('SET', key, ref_of(serial) .. reply, 'EX', '600')
  return reply
end
