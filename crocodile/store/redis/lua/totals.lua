-- Adding to the histograms behind reports. A total counts in six of them, so totals gather in one hash until
-- filing.lua moves them on.
local new_totals = {}

local function add_to(sums, field, count, seconds)
  local sum = sums[field] or { 0, 0 }
  sums[field], sum[1], sum[2] = sum, sum[1] + count, sum[2] + seconds
end

-- Takes the fields of a Total.
local function add_total(hour, job, kind, bucket, count, seconds)
  add_to(new_totals, to_bytes('>dssi2', hour, job, kind, bucket), count, seconds)
end

local function count_untimed(job, at, kind)
  add_total(at - at % 3600, job, kind, -1, 1, 0)
end

-- Returns whether the hash had none of these fields.
local function save_sums(key, sums)
  local fields, updates, is_new = {}, {}, true
  for field in pairs(sums) do fields[#fields + 1] = field end
  for i, packed in ipairs(fields_of(key, fields)) do
    local sum, count, seconds = sums[fields[i]], 0, 0
    if packed then
      is_new, count, seconds = false, from_bytes('>dd', packed)
    end
    updates[2 * i - 1], updates[2 * i] = fields[i], to_bytes('>dd', count + sum[1], seconds + sum[2])
  end
  call_with_all('HSET', key, updates)
  return is_new
end

local function save_totals()
  if next(new_totals) then save_sums(base .. 'totals:new', new_totals) end
  new_totals = {}
end
