-- A supervisor's batch. batches.py makes what these functions read, and reads what they answer.

local PROMOTED_AT_ONCE = 1000

local function store_reports(batch)
  for i, output in ipairs(batch.outputs) do
    local run_id, starts, expired = unpack(output)
    if is_held(read_run(run_id), starts, batch.owner) then
      local key = details_key(run_id)
      call('HSET', key, 'output:' .. starts, ARGV[FIRST_ATTACHMENT + i])
      for _, field in ipairs(expired > 0 and call('HKEYS', key) or {}) do
        if (tonumber(field:match('^output:(%d+)')) or math.huge) <= expired then call('HDEL', key, field) end
      end
    end
  end
  for _, step in ipairs(batch.progress) do
    local run = read_run(step.run_id)
    if is_held(run, step.starts, batch.owner) then
      run.progress = to_bytes('>dd', step.done, step.total)
      call('HSET', base .. 'runs', run.refs[1], encode_run(run))
    end
  end
  for _, event in ipairs(batch.events) do record_event(event) end
end

local function advance_all(batch)
  local refused = {}
  for _, advance in ipairs(batch.advances) do
    local name, expected, cursor, runs, early = unpack(advance, 1, 5)
    local job, room = job_named(name), advance[6] or math.huge
    local busy = job and job.running + job.waiting
    if not job or job.cursor ~= expected or (early and busy >= room) then
      refused[#refused + 1] = { name, job and job.cursor or 'null' }
    else
      job.cursor, changed_jobs[job] = cursor, true
      for _, new in ipairs(runs) do
        if new[5] ~= 'skipped' then
          if job.paused or busy >= room then
            new[5], new[9] = 'skipped', job.paused and batch.paused_reason or batch.overlap_reason
          else
            busy = busy + 1
            if new[5] == 'delayed' and new[4] <= batch.horizon then new[5] = 'ready' end
          end
        end
        insert(new, batch.now)
      end
    end
  end
  return refused
end

local function release(batch, name, expected, seen, new)
  local job = job_named(name)
  if not job or job.seen ~= seen_text(expected) then return end
  flush()
  local due = '(' .. place(batch.horizon, 2 ^ 48 - 1)
  local run = runs_at(call('ZRANGEBYLEX', lane_key('blocked', name), '-', due, 'LIMIT', '0', '1'))[1]
  if run then
    edit(run)
    run.stage, run.ready_at = 'ready', math.max(run.ready_at, batch.now)
  elseif new and job.waiting == 0 then
    insert(new, batch.now)
  else
    return
  end
  job.seen = seen_text(seen)
end

-- Returns when the next timed run is due.
local function promote(horizon)
  local timed = base .. 'timed'
  local first = call('ZRANGE', timed, '0', '0')[1]
  if first and from_bytes('>d', first) <= horizon then
    local due = call('ZRANGEBYLEX', timed, '-', '(' .. place(horizon, 2 ^ 48 - 1), 'LIMIT', '0', PROMOTED_AT_ONCE)
    for _, run in ipairs(twins_at(due)) do
      edit(run)
      run.stage = 'ready'
    end
    first = call('ZRANGE', timed, #due, #due)[1]
  end
  return first and (from_bytes('>d', first))
end

-- Changes nothing and returns nothing if a finish is stale.
local function apply(batch, known)
  local owner, now, taken, claims = batch.owner, batch.now, {}, {}
  local succeeding, set_backs = succeeding_runs(batch), set_back_runs(batch)
  if not (succeeding and set_backs) then return end
  if take_in_inbox() then flush() end
  store_reports(batch)
  finish_all(batch, succeeding, set_backs)
  if batch.advances[1] then flush() end
  local cursors = advance_all(batch)
  for _, each in ipairs(batch.releases) do release(batch, unpack(each, 1, 4)) end
  flush()
  local timed_at = promote(batch.horizon)
  taken[1] = known and batch.take and take(batch.take, owner, now) or nil
  for i, want in ipairs(batch.wants) do claims[i] = known and fill(want, owner, now) or {} end
  commit()
  claims[#claims + 1] = taken
  local wake_at = math.min(timed_at or math.huge, rate_opens_at or math.huge)
  return { claims, batch.refused, cursors, wake_at < math.huge and { wake_at } or {}, not known }
end

-- Returns the answer, and the arguments of its claims; or neither, if a finish is stale.
local function exchange(batch, part)
  local key, refs = base .. 'reply:' .. batch.owner, {}
  local earlier, answer, packed = call('HGET', key, part), nil, nil
  if earlier and from_bytes('>I6', earlier) >= batch.serial then
    packed = earlier:sub(7)
    answer = cmsgpack.unpack(packed)
  else
    local known = call('HEXISTS', base .. 'owners', batch.owner) == 1
    answer = apply(batch, known)
    if not answer then return {} end
    packed = cmsgpack.pack(answer)
    call('HSET', key, part, ref_of(batch.serial) .. packed)
    -- No eviction would ever remove it.
    if not known then call('EXPIRE', key, '600') end
  end
  for _, claims in ipairs(answer[1]) do
    for _, twins in ipairs(claims) do
      for _, id in ipairs(twins[1]) do refs[#refs + 1] = ref_of(id) end
    end
  end
  return { packed, fields_of(base .. 'args', refs) }
end
