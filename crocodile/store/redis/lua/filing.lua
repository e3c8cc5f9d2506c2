-- Moving new totals to their histograms: for each length of period, the job's and that of all jobs.
local PERIODS = { 3600, 6 * 3600, 86400 } -- As in model/totals.py.
local FILED_AT_ONCE = 250

-- Returns how many more calls it would take to file all.
local function file_totals()
  local key, histograms, fields = base .. 'totals:new', {}, {}
  local found = call('HRANDFIELD', key, FILED_AT_ONCE, 'WITHVALUES')
  for i = 1, #found, 2 do
    local hour, job, kind, bucket = from_bytes('>dssi2', found[i])
    fields[#fields + 1] = found[i]
    for _, length in ipairs(PERIODS) do
      local overall = string.format('%d:%012d:', length, hour - hour % length)
      for _, name in ipairs({ overall, overall .. job }) do
        histograms[name] = histograms[name] or {}
        add_to(histograms[name], kind .. ':' .. bucket, from_bytes('>dd', found[i + 1]))
      end
    end
  end
  for name, sums in pairs(histograms) do
    if save_sums(base .. 'totals:' .. name, sums) then call('ZADD', base .. 'totals', '0', name) end
  end
  call_with_all('HDEL', key, fields)
  return math.ceil(call('HLEN', key) / FILED_AT_ONCE)
end
