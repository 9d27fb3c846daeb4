-- Carries out the requests of a batch, in order, on the states in KEYS.
-- ARGV[1] holds the requests. ARGV[2], if given, stands in for the clock.
--
-- Times are microseconds, and every number is a double, packed little-endian.
-- A state is: the time of its last write, a skew, four numbers, and perhaps a log.
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local pack, unpack_, sub = struct.pack, struct.unpack, string.sub

local TAKE, OWE, REFUND, RESET, PROBE = 1, 2, 3, 5, 6
local MOST = 2 ^ 52 -- bounds counts and spans, which keeps sums exact
local HEADER, RECORD = 48, 16

local now, written, dirty -- the state's clock, its last write, and whether it has changed
local a, b, c, d, log     -- the state
local size, unit, rate    -- the limit

-- Each algorithm returns these functions:
--   sync()              catches up with the clock and the limit
--   read()              the permits used, those free, and the time until all are
--   turn(n)             when n permits that are not free now will be
--   charge(n, at)       counts n permits that are used at a time, and returns a ticket
--   refund(n, ticket)

-- a is the permits in the log, whose records are a time and a count, oldest first.
local function sliding()
  local function record(offset) return unpack_('<dd', log, offset + 1) end
  return function()
    local offset = 0
    while offset < #log do
      local at, n = record(offset)
      if now - at < unit then break end
      a, offset = a - n, offset + RECORD
    end
    if offset > 0 then log = sub(log, offset + 1) end
  end, function()
    return a, max(size - a, 0), #log > 0 and record(#log - RECORD) + unit - now or 0
  end, function(n)
    local lacking = a + n - size
    for offset = 0, #log - RECORD, RECORD do
      local at, held = record(offset)
      lacking = lacking - held
      if lacking <= 0 then return at + unit end
    end
    return now + MOST
  end, function(n, at)
    n = min(n, MOST - a)
    a = a + n
    if #log > 0 then
      -- Past 100 records, the uses in one hundredth of the period share the latest time.
      local newest, held = record(#log - RECORD)
      local slice = (size > 100 or #log > 100 * RECORD) and floor(unit / 100) or 0
      if at <= newest or slice > 0 and newest >= at - at % slice then
        at, n, log = max(at, newest), held + n, sub(log, 1, -RECORD - 1)
      end
    end
    log = log .. pack('<dd', at, n)
    return at
  end, function(n, ticket)
    local offset = #log
    while offset > 0 and record(offset - RECORD) >= ticket do offset = offset - RECORD end
    if offset == #log or now - ticket >= unit then return end
    local at, held = record(offset)
    if at - ticket > unit / 100 then return end -- its record went with a reset
    n = min(n, held)
    a = a - n
    log = sub(log, 1, offset) .. (n < held and pack('<dd', at, held - n) or '') .. sub(log, offset + RECORD + 1)
  end
end

-- a is the end of the period, b the permits used in it, c those booked in later ones, and
-- d the latest turn that has been given. A ticket is where its permits begin, if those
-- of each period are spread evenly over it.
local function fixed()
  local function lastEnd() return a + ceil(c / size) * unit end
  local function front() return a + ((min(b, size) + c) / size - 1) * unit end
  return function()
    local edge = now - now % unit + unit
    if now >= a then
      c = max(c - floor((now - a) / unit) * size, 0)
      b = min(c, size)
      c = c - b
    end
    if now >= a or edge < a then a = edge end
  end, function()
    return b + c, max(size - b - c, 0), b + c > 0 and lastEnd() - now or 0
  end, function(n)
    return a + floor((c + n - max(size - b - c, 0) - 1) / size) * unit
  end, function(n, at)
    local ticket, fits = floor(front()), min(n, max(size - b, 0))
    b, c, d = b + fits, min(c + n - fits, MOST), max(d, at)
    return at > now and ticket or min(ticket, a - 1)
  end, function(n, ticket)
    local latest = min(d, now)
    if ticket < latest - latest % unit then return end -- some went with an earlier period
    if ticket >= lastEnd() then return end -- its state has gone
    -- Waiters keep their turns, so while there are any only the last period's permits
    -- can be freed, or the last call's.
    if d > now and ticket < lastEnd() - unit and front() - ticket - n / size * unit > 2 then return end
    local booked = min(n, c)
    b, c = max(b - (n - booked), 0), c - booked
  end
end

-- a is the ticks yet to drain, b and c the unit and rate that they were counted at, and
-- d the latest turn that has been booked. In a leaky bucket, the next call pays.
local function bucket(leaky)
  return function(elapsed)
    a = max(a - elapsed * c, 0)
    if b ~= unit or c ~= rate then
      if a > 0 then a, dirty = a / b * unit, true end
      b, c = unit, rate
    end
  end, function()
    local free = a > size and 0 or floor((size - a) / unit) + (leaky and 1 or 0)
    return a / unit, free, ceil(a / rate)
  end, function(n)
    return now + ceil((a + (leaky and 0 or n * unit) - size) / rate)
  end, function(n, at)
    local ticket = now + ceil(a / rate)
    a, d = a + n * unit, max(d, at)
    return ticket
  end, function(n, ticket)
    local cost = n * unit
    -- Waiters keep their turns, so while there are any only the last can be freed.
    if d > now and math.abs(ticket + cost / rate - (now + a / rate)) > 2 then return end
    -- Without the charge the bucket might have been full, and let some refill go to waste.
    a = max(a - max(cost - max(min(d, written) - ticket, 0) * rate, 0), 0)
  end
end

local algorithms = {sliding, fixed, bucket, bucket}
local algorithm, sync, read, turn, charge, refund

-- take grants as many as it can of count like requests, or books the turn of one.
local function take(n, count, patience)
  local _, free = read()
  local granted = min(count, algorithm == 4 and ceil(free / n) or floor(free / n))
  local ticket = granted > 0 and charge(granted * n, now) or 0
  if granted == count then return granted, 0, ticket end
  local wait = min(turn(n) - now, MOST)
  if wait > patience then return granted, wait, ticket end
  return 1, wait, charge(n, now + wait)
end

local clock = tonumber(ARGV[2])
if not clock then
  local time = redis.call('TIME')
  clock = time[1] * 1000000 + time[2]
end

local values, requests, position, replies = redis.call('MGET', unpack(KEYS)), ARGV[1], 1, {}
for i = 1, #KEYS do
  local value, skew = values[i], 0
  written, a, b, c, d, log, dirty = clock, 0, 0, 0, 0, '', false
  if value and #value >= HEADER and #value % RECORD == 0 then
    written, skew, a, b, c, d = unpack_('<dddddd', value)
    log = sub(value, HEADER + 1)
  end
  -- If the wall clock steps back, the state's own goes on from where it was.
  if clock + skew < written then skew, dirty = written - clock, true end
  now = clock + skew

  local elapsed, more, used, free, rest = now - written, 1, 0, 0, 0
  while more == 1 do
    local op, kind, count, n, patience, ticket
    more, op, kind, count, n, patience, ticket, size, unit, rate, position = unpack_('<BBBHdddddd', requests, position)
    if kind ~= algorithm then
      algorithm = kind
      sync, read, turn, charge, refund = algorithms[kind](kind == 4)
    end
    if op == RESET then a, b, c, d, log, dirty = 0, 0, 0, 0, '', true end
    sync(elapsed)
    elapsed = 0

    local granted, wait = 0, 0
    if op == TAKE then
      granted, wait, ticket = take(n, count, patience)
    elseif op == OWE then
      granted, ticket = 1, charge(n, now)
    elseif op == REFUND then
      refund(n, ticket)
      dirty = true
    elseif op == PROBE then
      redis.call('SET', KEYS[i], '', 'PX', 1000)
      dirty = true
    end
    if granted > 0 then written, dirty = now, true end
    used, free, rest = read()
    replies[#replies + 1] = pack('<dddddd', granted, wait, ticket, used, free, min(rest, MOST))
  end

  if dirty and used == 0 and skew == 0 then -- tickets go by the state's own clock
    redis.call('DEL', KEYS[i])
  elseif dirty then
    -- The extra second spares a busy key from expiring between calls.
    redis.call('SET', KEYS[i], pack('<dddddd', now, skew, a, b, c, d) .. log, 'PX', ceil(min(rest, MOST) / 1000) + 1000)
  end
end
return table.concat(replies)
