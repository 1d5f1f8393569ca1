-- Ends wrk's report with the rate and the number of failures. Given a text, it also counts the answers that lack it.
local threads = {}
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  if arguments[1] ~= "" then
    function response(status, _, body)
      if status < 400 and not (body and body:find(arguments[1], 1, true)) then wrong = wrong + 1 end
    end
  end
end

function done(summary)
  local errors = summary.errors
  local failures = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  for _, thread in ipairs(threads) do failures = failures + thread:get("wrong") end
  print(string.format("%f %d", summary.requests / summary.duration * 1e6, failures))
end
