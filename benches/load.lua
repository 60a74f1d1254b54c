-- For wrk, with one connection a thread. Each thread is one annotator: a line of token, assignment and segment ids.
local threads = 0

function setup(thread)
  threads = threads + 1
  thread:set("lane", threads)
end

function init(arguments)
  local lines = {}
  for line in io.lines(arguments[1]) do lines[#lines + 1] = line end
  segments = {}
  for word in lines[lane]:gmatch("%S+") do segments[#segments + 1] = word end
  wrk.headers["Authorization"] = "Bearer " .. table.remove(segments, 1)
  path, saving, saved = "/assignments/" .. table.remove(segments, 1), arguments[2] == "saves", 0
end

function request()
  if not saving then return wrk.format("GET", path) end
  local change = '{"changes": [{"segment": "%s", "version": %d, "verdict": "deficient", "error_type": "typo", "explanation": "Save %d."}]}'
  return wrk.format("PUT", "/api/v1" .. path .. "/labels", nil, change:format(segments[saved % #segments + 1], math.floor(saved / #segments), saved))
end

function response(_, _, body)
  if saving and not body:find('"conflicts":[]', 1, true) then print("refused: " .. body) end
  saved = saved + 1
end
