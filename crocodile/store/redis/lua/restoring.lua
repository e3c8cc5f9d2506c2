-- Filling an empty store from a copy. Records and the values of details arrive as attachments, in order.

local function restore(chunk)
  for _, stored in ipairs(chunk.jobs) do
    local job = define_job(unpack(stored.definition))
    for field, value in pairs(stored.state) do job[field] = value end
    job.seen = seen_text(stored.seen)
  end
  if chunk.jobs[1] then revise() end
  for name, value in pairs(chunk.memos) do call('HSET', base .. 'memos', name, value) end
  local attachment = FIRST_ATTACHMENT
  for _, stored in ipairs(chunk.runs) do
    local id, args, fields = unpack(stored)
    local run = decode_run(ref_of(id), ARGV[attachment])
    keep(run)
    set_arguments(run.refs[1], args)
    last_id = math.max(newest_id(), id)
    for i, field in ipairs(fields) do call('HSET', details_key(id), field, ARGV[attachment + i]) end
    attachment = attachment + #fields + 1
  end
  flush()
  for _, event in ipairs(chunk.events) do record_event(event) end
  for _, total in ipairs(chunk.totals) do add_total(unpack(total)) end
  for _, receipt in ipairs(chunk.receipts) do save_receipt(receipt[1], receipt[3], receipt[2]) end
  commit()
end
