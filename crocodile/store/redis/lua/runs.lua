-- A run's record. records.py reads and writes the same layout. A time of 0 and an empty text stand for none.
-- `progress` and `outcome` mean nothing to a script.
--
-- Runs that were enqueued together have equal records until they end. A script may treat such twins as one run with
-- several `refs`, in rising order, and so do most of its work once for them all.

local RUN = '>i6dddI4I4BBssssI2c0I4c0Bc0dd'
local RUN_AND_OUTCOME = RUN .. 'c0'

local function id_of(ref)
  return (from_bytes('>I6', ref))
end

local function are_consecutive(refs)
  return refs[2] and id_of(refs[#refs]) - id_of(refs[1]) == #refs - 1
end

local function ids_of(refs)
  local ids, before = {}, are_consecutive(refs) and id_of(refs[1]) - 1
  for i = 1, #refs do ids[i] = before and before + i or id_of(refs[i]) end
  return ids
end

local function decode_run(ref, packed)
  local priority, created_at, due_at, ready_at, attempt, starts, solo, cancelling,
    stage, origin, job, owner, key, reason, progress, started_at, finished_at, rest = from_bytes(RUN, packed)
  return {
    id = id_of(ref), refs = { ref },
    priority = priority, created_at = created_at, due_at = due_at, ready_at = ready_at,
    started_at = started_at, finished_at = finished_at, attempt = attempt, starts = starts, solo = solo,
    cancelling = cancelling, stage = stage, origin = origin, job = job, owner = owner, key = key, reason = reason,
    progress = progress, outcome = packed:sub(rest),
  }
end

local function encode_run(r)
  return to_bytes(
    RUN_AND_OUTCOME, r.priority, r.created_at, r.due_at, r.ready_at, r.attempt, r.starts, r.solo, r.cancelling,
    r.stage, r.origin, r.job, r.owner, #r.key, r.key, #r.reason, r.reason, #r.progress, r.progress,
    r.started_at, r.finished_at, r.outcome
  )
end

-- In the order of `refs`, with false for a run that does not exist.
local function read_runs(refs)
  local runs = fields_of(base .. 'runs', refs)
  for i = 1, #runs do
    runs[i] = runs[i] and decode_run(refs[i], runs[i])
  end
  return runs
end

local function read_run(id)
  return read_runs({ ref_of(id) })[1]
end

-- Every index's members end with the run's ref.
local function refs_of(members)
  local refs = {}
  for i = 1, #members do refs[i] = members[i]:sub(-6) end
  return refs
end

local function runs_at(members)
  return read_runs(refs_of(members))
end

-- As `runs_at`, but neighbours that are twins come as one.
local function twins_at(members)
  local refs, runs, previous, together = refs_of(members), {}, nil, nil
  for i, packed in ipairs(fields_of(base .. 'runs', refs)) do
    if packed == previous then
      together[#together + 1] = refs[i]
    else
      runs[#runs + 1] = decode_run(refs[i], packed)
      previous, together = packed, runs[#runs].refs
    end
  end
  return runs
end

-- A record without its ending, which is the two times and the outcome.
local function encode_beginning(run)
  return encode_run(run):sub(1, -17 - #run.outcome)
end

local function is_final(stage)
  return stage == 'succeeded' or stage == 'failed' or stage == 'cancelled' or stage == 'skipped'
end

local function lane_key(stage, job)
  return base .. 'lane:' .. stage .. ':' .. job
end

local function keyed_prefix(key, stage, job)
  return to_bytes('>I2c0ss', #key, key, stage, job)
end

local function details_key(id)
  return string.format('%sdetails:%d', base, id)
end
