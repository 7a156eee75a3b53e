-- Sends the requests of a file in turn. Each is its length on a line, then its bytes.
-- A mark in a request is replaced by as many digits, which count the laps through the file.
local MARK = "<lap...>"
local requests, sent, first_lap = {}, 0, os.time() % 10000 * 10000

local function between_marks(text)
  local pieces, from = {}, 1
  while true do
    local at = text:find(MARK, from, true)
    pieces[#pieces + 1] = text:sub(from, (at or 0) - 1)
    if not at then return pieces end
    from = at + #MARK
  end
end

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for length in file:lines() do
    requests[#requests + 1] = between_marks(file:read(tonumber(length)))
  end
end

function request()
  local pieces, lap = requests[sent % #requests + 1], first_lap + math.floor(sent / #requests)
  sent = sent + 1
  return #pieces == 1 and pieces[1] or table.concat(pieces, string.format("%08d", lap))
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format("[%d, %f, %f, %f, %f, %d, %d]",
    summary.requests, summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3, latency.max / 1e3,
    errors.status, errors.connect + errors.read + errors.write + errors.timeout))
end
