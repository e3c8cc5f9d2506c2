-- Choosing ready runs within their jobs' limits, and giving them to an owner.

local TURN_SIZE = 20
local rate_opens_at

local function rate_prefix(started_at, starts)
  return stamp(started_at) .. ref_of(starts)
end

local function room_of(job, now)
  if job.rate_starts == 0 then return free_places(job) end
  local log, period = base .. 'rate:' .. job.name, job.rate_period
  call('ZREMRANGEBYLEX', log, '-', '(' .. place(now - period, 2 ^ 48 - 1))
  -- Starts far in the future are not counted, as the clock went back; nor removed, as this batch may be old.
  local used = call('ZLEXCOUNT', log, '-', '(' .. place(now + period + 60, 2 ^ 48 - 1))
  local oldest = used > 0 and call('ZRANGE', log, '0', '0')[1]
  rate_opens_at = math.min((oldest and from_bytes('>d', oldest) or now) + period, rate_opens_at or math.huge)
  return math.min(free_places(job), job.rate_starts - used)
end

local function successes_of(upstream)
  local seen = {}
  for _, name in ipairs(cmsgpack.unpack(upstream)) do
    local job = job_named(name)
    if job then seen[#seen + 1] = { name, job.successes } end
  end
  return seen_text(seen)
end

-- Returns the ids and the rest of a Claim, but for the arguments, which are kept out of the remembered answer.
local function claim(run, owner, now)
  local job = job_named(run.job)
  edit(run)
  run.stage, run.owner, run.progress = 'running', owner, ''
  run.started_at, run.attempt, run.starts = math.max(now, run.ready_at), run.attempt + 1, run.starts + 1
  if job.rate_starts > 0 then
    index_add(base .. 'rate:' .. job.name, rate_prefix(run.started_at, run.starts), run.refs)
  end
  if job.upstream ~= '' and run.starts == 1 then job.seen = successes_of(job.upstream) end
  return { ids_of(run.refs), run.job, run.origin, run.due_at, run.ready_at, run.attempt, run.starts, run.solo == 1 }
end

local function take(run_id, owner, now)
  flush()
  local run = read_run(run_id)
  if run and run.stage ~= 'running' and not is_final(run.stage) and room_of(job_named(run.job), now) >= 1 then
    edit(run)
    run.due_at, run.ready_at = math.min(run.due_at, now), math.min(run.ready_at, now)
    return claim(run, owner, now)
  end
end

-- The first `count` jobs of a queue that may give this owner a run. No later one could have a turn.
local function open_lanes(queue, count, owner, now)
  local lanes, from, size = {}, '-', math.min(math.max(count, 16), 1000)
  repeat
    local heads, names = call('ZRANGEBYLEX', base .. 'heads:' .. queue, from, '+', 'LIMIT', '0', size), {}
    if not heads[1] then break end
    for i, head in ipairs(heads) do names[i] = head:sub(TURN_SIZE + 1) end
    for i, served in ipairs(call('SMISMEMBER', base .. 'served:' .. owner, unpack(names))) do
      local job = served == 1 and job_named(names[i])
      local room = job and math.min(job.ready, room_of(job, now)) or 0
      if room > 0 then
        lanes[#lanes + 1] = { job = job.name, members = { job.listing }, room = room }
        if #lanes == count then return lanes end
      end
    end
    from = '(' .. heads[#heads]
  until #heads < size
  return lanes
end

local function read_ready(lane, last, size)
  return call('ZRANGEBYLEX', base .. 'ready:' .. lane.job, '(' .. last, '+', 'LIMIT', '0', size)
end

local function order_of_turn(turn)
  return from_bytes('>I6dI6', turn)
end

-- Nothing is claimed until all are chosen, so a queue's front stays put and is read again only to see further.
local function choose(want, owner, now)
  local chosen, queues, fronts, turn = {}, want.queues, {}, 1
  local fair_part = math.ceil(want.count / #queues)
  while queues[turn] and #chosen < want.count do
    local queue, left = queues[turn], want.count - #chosen
    local front = fronts[queue] or { given = 0, looked = 0 }
    local through = front.given + (queues[turn + 1] and math.min(want.share, left) or left)
    if through > front.looked then
      front.looked = math.min(math.max(through, 2 * front.looked, fair_part), front.given + left)
      front.turns = merge(open_lanes(queue, front.looked, owner, now), front.looked, read_ready, order_of_turn)
    end
    for i = front.given + 1, math.min(through, #front.turns) do chosen[#chosen + 1] = front.turns[i] end
    if #front.turns >= through then queues[#queues + 1] = queue end
    front.given, fronts[queue], turn = through, front, turn + 1
  end
  return chosen
end

local function fill(want, owner, now)
  flush()
  refresh_heads()
  local claims = twins_at(choose(want, owner, now))
  for i, run in ipairs(claims) do claims[i] = claim(run, owner, now) end
  return claims
end
