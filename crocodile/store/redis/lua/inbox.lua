-- A single plain enqueue only joins a list, which costs a third of filing it. Each script that looks at runs first
-- takes that list in, in order, so a run's id is known at once: the last one given out, plus its place in the list.

-- Returns the id, and how many runs are in the list.
local function drop_off(new)
  if call('HEXISTS', base .. 'jobs', new[1]) == 0 then return { 'unknown', new[1] } end
  local waiting = call('RPUSH', base .. 'inbox', ARGV[1])
  -- Whoever answers the first ring takes in the rest as well.
  if waiting == 1 then ring('work') end
  return { 'dropped', (call('HGET', base .. 'meta', 'run') or 0) + waiting, waiting }
end
