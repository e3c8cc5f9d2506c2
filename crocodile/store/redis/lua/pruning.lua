-- Removing old history, a little at a time.

local AT_ONCE = 500
local FINAL = { 'succeeded', 'failed', 'cancelled', 'skipped' }

local function remove_finished(job, members, before)
  local refs, details = {}, {}
  for _, run in ipairs(runs_at(members)) do
    if run.finished_at < before and run.id ~= job.last_id then
      file_run(run, -1, index_remove)
      refs[#refs + 1], details[#details + 1] = run.refs[1], details_key(run.id)
    end
  end
  if refs[1] then
    call_with_all('HDEL', base .. 'runs', refs)
    call_with_all('HDEL', base .. 'args', refs)
    call('UNLINK', unpack(details))
    flush()
  end
  return #refs
end

local function read_lane(lane, last, size)
  return call('ZRANGEBYLEX', lane.index, '(' .. last, '+', 'LIMIT', '0', size)
end

local function oldest_first(member)
  local due_at, id = from_bytes('>dI6', member)
  return due_at, id, 0
end

local function oldest_unremarkable(job, count)
  local lanes = {}
  for _, stage in ipairs({ 'succeeded', 'skipped' }) do
    local lane = { index = lane_key(stage, job.name), room = job[stage] }
    lane.members = read_lane(lane, '', 1)
    if lane.members[1] then lanes[#lanes + 1] = lane end
  end
  return merge(lanes, count, read_lane, oldest_first)
end

-- `bookmark` is a stage's number and the last place looked at in it, so runs that must stay are passed only once.
-- Returns the room that is left, and a bookmark unless the job is done.
local function prune_job(job, retention, room, bookmark)
  local from, old = '(' .. place(bookmark[2], bookmark[3]), '(' .. place(retention.before, 0)
  for number = bookmark[1], #FINAL do
    if job[FINAL[number]] > 0 then
      local members = call('ZRANGEBYLEX', lane_key(FINAL[number], job.name), from, old, 'LIMIT', '0', room)
      remove_finished(job, members, retention.before)
      room = room - #members
      if room == 0 then return 0, { number, oldest_first(members[#members]) } end
    end
    from = '-'
  end
  local surplus = job.succeeded + job.skipped - retention.keep_runs
  if surplus <= 0 then return room end
  local removed = remove_finished(job, oldest_unremarkable(job, math.min(room, surplus)), retention.settled)
  local may_be_more = surplus > room and (removed > 0 or room < AT_ONCE)
  return math.max(0, room - surplus), may_be_more and { #FINAL + 1, 0, 0 } or nil
end

-- Returns how many of the jobs are done, and the bookmark of the next.
local function prune_runs(names, retention, bookmark)
  local room, done = AT_ONCE, 0
  while done < #names and room > 0 do
    local job = job_named(names[done + 1])
    if job then
      room, bookmark = prune_job(job, retention, room, bookmark or { 1, 0, 0 })
    else
      bookmark = nil
    end
    if not bookmark then done = done + 1 end
  end
  commit()
  return cmsgpack.pack({ done, bookmark or {} })
end

local function expire(index, prefix, limit, remove)
  local members = call('ZRANGEBYLEX', base .. index, '[' .. prefix, '(' .. prefix .. limit, 'LIMIT', '0', AT_ONCE)
  for _, member in ipairs(members) do remove(member) end
  call_with_all('ZREM', base .. index, members)
  return #members
end

local function prune_totals(day)
  local removed = 0
  for _, length in ipairs(PERIODS) do
    removed = removed + expire('totals', length .. ':', day, function(name) call('UNLINK', base .. 'totals:' .. name) end)
  end
  return removed
end

-- True when more may be left.
local function prune_leftovers(before, day, receipts_since)
  return file_totals() > 1 or AT_ONCE <= math.max(
    expire('journal', '', place(before, 0), function(entry)
      local _, number = from_bytes('>dI6', entry)
      call('ZREMRANGEBYLEX', base .. 'events:' .. entry:sub(15), '[' .. ref_of(number), '(' .. ref_of(number + 1))
    end),
    prune_totals(day),
    expire('receipts:age', '', place(receipts_since, 0), function(entry)
      call('HDEL', base .. 'receipts', entry:sub(15))
    end)
  )
end
