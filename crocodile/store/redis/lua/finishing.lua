-- Recording how attempts ended. Redis cannot roll back, so every finish is checked before the first is applied.

-- Successes are the common case, and come packed in the first attachment, by id:
-- a ref, `starts`, and the record's ending.
local SUCCESS = '>c6I4I4c0'

local function is_held(run, starts, owner)
  return run and run.stage == 'running' and run.starts == starts and run.owner == owner
end

-- The runs that succeeded, twins as one, or nothing unless all are held.
local function succeeding_runs(batch)
  local packed, at, refs, all_starts, endings = ARGV[FIRST_ATTACHMENT], 1, {}, {}, {}
  for i = 1, batch.successes do refs[i], all_starts[i], endings[i], at = from_bytes(SUCCESS, packed, at) end
  local records, twins, run, previous, size = fields_of(base .. 'runs', refs), {}, nil, nil, nil
  for i = 1, #refs do
    if records[i] ~= previous then
      previous = records[i]
      run = twins[previous] or previous and decode_run(refs[i], previous)
      if not is_held(run, all_starts[i], batch.owner) then return end
      twins[previous], run.endings = run, run.endings or {}
      size = #run.endings
    elseif run.starts ~= all_starts[i] then
      return
    end
    size = size + 1
    run.refs[size], run.endings[size] = refs[i], endings[i]
  end
  return twins
end

local function set_back_runs(batch)
  local refs = {}
  for i, finish in ipairs(batch.setbacks) do refs[i] = ref_of(finish.run_id) end
  local runs = read_runs(refs)
  for i, finish in ipairs(batch.setbacks) do
    local run = runs[i]
    if not is_held(run, finish.starts, batch.owner) or (run.cancelling == 1 and not is_final(finish.stage)) then
      return
    end
  end
  return runs
end

-- A rate counts from when runs really started, which a cold worker makes later than their claim.
local function restamp(run, ref, started_at)
  local log = base .. 'rate:' .. run.job
  if started_at > run.started_at + 0.005 and call('ZREM', log, rate_prefix(run.started_at, run.starts) .. ref) == 1 then
    index_add(log, rate_prefix(started_at, run.starts), { ref })
  end
end

local function succeed(run)
  if job_named(run.job).rate_starts > 0 then
    for i, ref in ipairs(run.refs) do restamp(run, ref, (from_bytes('>d', run.endings[i]))) end
  end
  edit(run)
  run.stage, run.solo, run.cancelling, run.reason = 'succeeded', 0, 0, ''
end

local function set_back(run, finish)
  if job_named(run.job).rate_starts > 0 then restamp(run, run.refs[1], finish.started_at) end
  edit(run)
  run.stage, run.attempt, run.ready_at, run.cancelling = finish.stage, finish.attempt, finish.ready_at, 0
  run.solo, run.reason, run.outcome = finish.solo and 1 or 0, finish.reason or '', finish.outcome
  run.finished_at = is_final(run.stage) and finish.finished_at or 0
  if finish.started_at > 0 then run.started_at = finish.started_at end
  if finish.record then call('HSET', details_key(run.id), 'attempt:' .. run.starts, finish.record) end
end

-- Takes the fields of a Tally.
local function add_tally(name, successes, failures, streak, last_success_at, last_run)
  local job = job_named(name)
  if successes > 0 then job.streak, job.last_success_at = 0, last_success_at end
  job.successes, job.failures, job.streak = job.successes + successes, job.failures + failures, job.streak + streak
  job.last_id, job.last_stage, job.last_started_at, job.last_finished_at =
    last_run[1], last_run[2], last_run[3] or 0, last_run[4]
end

local function finish_all(batch, succeeding, set_backs)
  for _, run in pairs(succeeding) do succeed(run) end
  for i, run in ipairs(set_backs) do set_back(run, batch.setbacks[i]) end
  for _, tally in ipairs(batch.tallies) do add_tally(unpack(tally)) end
  for _, total in ipairs(batch.totals) do add_total(unpack(total)) end
end
