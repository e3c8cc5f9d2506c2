-- The histograms behind reports. A total counts in six of them, so totals first join a list, and are filed together.
local PERIODS = { 3600, 6 * 3600, 86400 } -- As in model/totals.py.
local MOST_UNFILED, FILED_AT_ONCE = 250, 500
local new_totals = {}

-- `total` is a Total.
local function add_total(total)
  new_totals[#new_totals + 1] = cmsgpack.pack(total)
end

local function count_untimed(job, at, kind)
  add_total({ at - at % 3600, job, kind, -1, 1, 0 })
end

local function add_to(histograms, name, field, count, seconds)
  local histogram = histograms[name] or {}
  local sums = histogram[field] or { 0, 0 }
  sums[1], sums[2] = sums[1] + count, sums[2] + seconds
  histograms[name], histogram[field] = histogram, sums
end

local function save_histogram(name, histogram)
  local key, fields, updates, is_new = base .. 'totals:' .. name, {}, {}, true
  for field in pairs(histogram) do fields[#fields + 1] = field end
  for i, packed in ipairs(fields_of(key, fields)) do
    local sums, count, seconds = histogram[fields[i]], 0, 0
    if packed then
      is_new, count, seconds = false, from_bytes('>dd', packed)
    end
    updates[2 * i - 1], updates[2 * i] = fields[i], to_bytes('>dd', count + sums[1], seconds + sums[2])
  end
  call_with_all('HSET', key, updates)
  if is_new then call('ZADD', base .. 'totals', '0', name) end
end

-- Returns how many are left.
local function file_totals()
  local by_hour, histograms = {}, {}
  for _, packed in ipairs(call('LPOP', base .. 'totals:new', FILED_AT_ONCE) or {}) do
    local hour, job, kind, bucket, count, seconds = unpack(cmsgpack.unpack(packed))
    by_hour[hour] = by_hour[hour] or {}
    add_to(by_hour[hour], job, string.format('%s:%d', kind, bucket), count, seconds)
  end
  for hour, by_job in pairs(by_hour) do
    for _, length in ipairs(PERIODS) do
      local overall = string.format('%d:%012d:', length, hour - hour % length)
      for job, histogram in pairs(by_job) do
        for field, sums in pairs(histogram) do
          add_to(histograms, overall, field, sums[1], sums[2])
          add_to(histograms, overall .. job, field, sums[1], sums[2])
        end
      end
    end
  end
  for name, histogram in pairs(histograms) do save_histogram(name, histogram) end
  return call('LLEN', base .. 'totals:new')
end

local function save_totals()
  if new_totals[1] and call_with_all('RPUSH', base .. 'totals:new', new_totals) > MOST_UNFILED then file_totals() end
  new_totals = {}
end
