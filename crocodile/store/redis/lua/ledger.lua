-- Keeps indexes and counts true to the runs, with one command for each key however many runs change.
--
-- Call `edit(run)` before changing a run. Nothing is written until `flush`, and a run must not be read again before
-- then. A script that changed anything ends with `commit`.

local edited, arguments, additions, removals, removed_ranges = {}, {}, {}, {}, {}
local last_id, stored_last_id

local function index_add(key, prefix, refs)
  local list = additions[key] or {}
  local size = #list
  for i = 1, #refs do list[size + 2 * i - 1], list[size + 2 * i] = '0', prefix .. refs[i] end
  additions[key] = list
end

local function index_remove(key, prefix, refs)
  if are_consecutive(refs) then
    removed_ranges[#removed_ranges + 1] = { key, '[' .. prefix .. refs[1], '[' .. prefix .. refs[#refs] }
    return
  end
  local list = removals[key] or {}
  local size = #list
  for i = 1, #refs do list[size + i] = prefix .. refs[i] end
  removals[key] = list
end

local function file_run(run, sign, index)
  local job, stage, refs, due = job_named(run.job), run.stage, run.refs, stamp(run.due_at)
  job[stage] = job[stage] + sign * #refs
  changed_jobs[job] = true
  if stage == 'running' then
    index(base .. 'held:' .. run.owner, run.job .. '\0' .. due, refs)
    if job.concurrency > 0 then unsorted_jobs[job] = true end
  else
    index(lane_key(stage, run.job), due, refs)
  end
  if stage == 'ready' then
    index(base .. 'ready:' .. run.job, to_bytes('>I6', TOP_RANK - run.priority) .. stamp(run.ready_at), refs)
    unsorted_jobs[job] = true
  elseif stage == 'delayed' or stage == 'retrying' then
    index(base .. 'timed', stamp(run.ready_at), refs)
  end
  if run.key ~= '' then
    index(base .. 'keyed', keyed_prefix(run.key, stage, run.job) .. due, refs)
  end
  if run.starts == 0 and run.finished_at == 0 and (run.origin == 'slot' or run.origin == 'after') then
    job.waiting = job.waiting + sign * #refs
  end
end

local function keep(run)
  run.edited = true
  edited[#edited + 1] = run
end

local function edit(run)
  if not run.edited then
    file_run(run, -1, index_remove)
    keep(run)
  end
end

local function set_arguments(ref, args)
  local size = #arguments
  arguments[size + 1], arguments[size + 2] = ref, args
end

local function newest_id()
  if not last_id then
    stored_last_id = tonumber(call('HGET', base .. 'meta', 'run') or 0)
    last_id = stored_last_id
  end
  return last_id
end

-- `new` is a NewRun.
local function insert(new, now)
  last_id = newest_id() + 1
  local ref = ref_of(last_id)
  local run = {
    id = last_id, refs = { ref }, job = new[1], due_at = new[3], ready_at = new[4], stage = new[5],
    priority = new[6], key = new[7] or '', origin = new[8], reason = new[9] or '', created_at = now, started_at = 0,
    finished_at = 0, attempt = 0, starts = 0, solo = 0, cancelling = 0, owner = '', progress = '', outcome = '',
  }
  if run.stage == 'skipped' then
    run.finished_at = now
    count_untimed(run.job, now, 'skipped')
  end
  set_arguments(ref, new[2])
  keep(run)
  return run
end

-- Redis keeps a small sorted set as a flat list, and walks it for each member added. One long member makes it a tree.
local function add_to_index(key, members)
  local long = #members > 24 and string.rep('-', 65)
  if long then call('ZADD', key, '0', long) end
  call_with_all('ZADD', key, members)
  if long then call('ZREM', key, long) end
end

local function flush()
  if not (edited[1] or next(additions) or next(removals)) then return end
  local records, size = {}, 0
  for _, run in ipairs(edited) do
    run.edited = false
    file_run(run, 1, index_add)
    local refs, endings = run.refs, run.endings
    local shared = endings and encode_beginning(run) or encode_run(run)
    for i = 1, #refs do
      records[size + 2 * i - 1], records[size + 2 * i] = refs[i], endings and shared .. endings[i] or shared
    end
    size = size + 2 * #refs
  end
  call_with_all('HSET', base .. 'runs', records)
  call_with_all('HSET', base .. 'args', arguments)
  for _, range in ipairs(removed_ranges) do call('ZREMRANGEBYLEX', unpack(range)) end
  for key, members in pairs(removals) do call_with_all('ZREM', key, members) end
  for key, members in pairs(additions) do add_to_index(key, members) end
  edited, arguments, additions, removals, removed_ranges = {}, {}, {}, {}, {}
end

local function commit()
  save_totals()
  flush()
  save_jobs()
  if last_id ~= stored_last_id then call('HSET', base .. 'meta', 'run', string.format('%d', last_id)) end
  stored_last_id = last_id
end

local function take_in_inbox()
  local requests = call('LRANGE', base .. 'inbox', '0', '-1')
  for _, packed in ipairs(requests) do insert(unpack(cmsgpack.unpack(packed))) end
  if requests[1] then call('DEL', base .. 'inbox') end
  return requests[1]
end

local function settle()
  if take_in_inbox() then commit() end
end
