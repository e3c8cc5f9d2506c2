-- The histograms behind reports. Each total counts for its job's hour, its job's day, and the hour of all jobs.
local new_totals = {}

local function add_to_histogram(name, field, count, seconds)
  local histogram = new_totals[name] or {}
  local total = histogram[field] or { 0, 0 }
  total[1], total[2] = total[1] + count, total[2] + seconds
  new_totals[name], histogram[field] = histogram, total
end

-- Takes the fields of a Total.
local function add_total(hour, job, kind, bucket, count, seconds)
  local field, of_all = string.format('%s:%d', kind, bucket), string.format('hourly:%012d:', hour)
  add_to_histogram(of_all, field, count, seconds)
  add_to_histogram(of_all .. job, field, count, seconds)
  add_to_histogram(string.format('daily:%012d:%s', hour - hour % 86400, job), field, count, seconds)
end

local function count_untimed(job, at, kind)
  add_total(at - at % 3600, job, kind, -1, 1, 0)
end

local function save_histogram(name, histogram)
  local fields, updates, is_new = {}, {}, true
  for field in pairs(histogram) do fields[#fields + 1] = field end
  for i, packed in ipairs(fields_of(base .. name, fields)) do
    local total, count, seconds = histogram[fields[i]], 0, 0
    if packed then
      is_new, count, seconds = false, from_bytes('>dd', packed)
    end
    updates[2 * i - 1], updates[2 * i] = fields[i], to_bytes('>dd', count + total[1], seconds + total[2])
  end
  call_with_all('HSET', base .. name, updates)
  if is_new then call('ZADD', base .. 'totals', '0', name) end
end

local function save_totals()
  for name, histogram in pairs(new_totals) do save_histogram(name, histogram) end
  new_totals = {}
end
