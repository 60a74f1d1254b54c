-- For wrk, with one connection a thread. Each thread is one annotator, and a line of the file that `harness.load` writes.
local threads = {}

function setup(thread)
  threads[#threads + 1] = thread
  thread:set("lane", #threads)
end

function init(arguments)
  local lines = {}
  for line in io.lines(arguments[1]) do lines[#lines + 1] = line end
  local header, value, list
  header, value, method, path, body, expected, list = lines[lane]:match(("([^\t]*)\t"):rep(6) .. "(.*)")
  wrk.headers[header], wrk.headers["Content-Type"] = value, body ~= "" and "application/json" or nil
  items, answered, refused = {}, 0, 0
  for id, version in list:gmatch("(%S+):(%d+)") do items[#items + 1] = { id, tonumber(version) } end
end

function request()
  local item = items[answered % #items + 1]
  local values = { ID = item[1], VERSION = item[2] + math.floor(answered / #items), COUNT = answered }
  return wrk.format(method, (path:gsub("%$(%u+)", values)), nil, body ~= "" and body:gsub("%$(%u+)", values) or nil)
end

function response(status, _, reply)
  if status >= 300 or not reply:find(expected, 1, true) then refused = refused + 1 end
  answered = answered + 1
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.timeout
  for _, thread in ipairs(threads) do failed = failed + thread:get("refused") end
  print(summary.requests / summary.duration * 1e6, latency:percentile(99) / 1000, failed)
end
