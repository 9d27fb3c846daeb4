package overload

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

const ms = time.Millisecond

// A service is a seeded model, in virtual time, of workers that serve calls in order, behind
// a real Shedder.
type service struct {
	Shedder
	rng  *rand.Rand
	now  time.Duration
	work time.Duration   // the mean of a call; each takes from half of that to one and a half
	free []time.Duration // when each worker is
	// pause is how long a call waits for something else before its work.
	pause time.Duration
	// streams is set if calls stay open after their work.
	streams bool
	// These add to the readings of CPU, memory and scheduler delay, whatever the calls do.
	others, memory, delay float64

	jobs           []job // not yet done
	load, loadSeen float64
}

type job struct{ arrival, start, end time.Duration }

func newService(thresholds Values, workers int, work time.Duration) *service {
	s := &service{rng: rand.New(rand.NewPCG(1, 2)), work: work, free: make([]time.Duration, workers)}
	s.setThresholds(thresholds, 0)
	return s
}

// A mix is how much is offered at each priority, as multiples of the capacity.
type mix struct{ low, normal, high float64 }

type outcome struct {
	goodput float64 // as a share of the capacity
	shed    mix     // as shares of what was offered
	p99     time.Duration
	// slackest is the lowest share of the workers that was busy in any second.
	slackest float64
}

func (s *service) capacity() float64 { return float64(len(s.free)) / s.work.Seconds() }

func (s *service) run(length time.Duration, m mix) (o outcome) {
	var offered, shed [3]float64
	var latencies []time.Duration
	var busy float64
	total := m.low + m.normal + m.high
	gap := func() time.Duration { return time.Duration(s.rng.ExpFloat64() / total / s.capacity() * 1e9) }
	o.slackest = 1
	for end, arrival := s.now+length, s.now+gap(); s.now < end; {
		for s.now += tick; arrival < s.now; arrival += gap() {
			level := chain.Normal
			if x := s.rng.Float64() * total; x < m.low {
				level = chain.Low
			} else if x >= m.low+m.normal {
				level = chain.High
			}
			offered[level-chain.Low]++
			if p := s.pace.Load(); p != nil && !s.admit(p, level, 0, arrival) {
				shed[level-chain.Low]++
				continue
			}
			latencies = append(latencies, s.serve(arrival))
		}
		if busy += s.sample(); s.now%time.Second == 0 {
			o.slackest, busy = min(o.slackest, busy/10), 0
		}
	}
	slices.Sort(latencies)
	if n := len(latencies); n > 0 {
		o.goodput = float64(n) / length.Seconds() / s.capacity()
		o.p99 = latencies[n*99/100]
	}
	o.shed = mix{shed[0] / max(offered[0], 1), shed[1] / max(offered[1], 1), shed[2] / max(offered[2], 1)}
	return o
}

func (s *service) serve(arrival time.Duration) (latency time.Duration) {
	worker := slices.Index(s.free, slices.Min(s.free))
	start := max(arrival+s.pause, s.free[worker])
	s.free[worker] = start + time.Duration((0.5+s.rng.Float64())*float64(s.work))
	s.jobs = append(s.jobs, job{arrival, start, s.free[worker]})
	return s.free[worker] - arrival
}

// sample takes the readings of the last tick, and returns the share of the workers that was busy.
func (s *service) sample() (busy float64) {
	var delays []float64
	s.jobs = slices.DeleteFunc(s.jobs, func(j job) bool {
		busy += max(min(j.end, s.now)-max(j.start, s.now-tick), 0).Seconds() / tick.Seconds() / float64(len(s.free))
		if j.end <= s.now {
			if !s.streams {
				count(&s.completed, 0, 1)
			}
			s.recordLatency(0, j.end-j.arrival)
			delays = append(delays, (j.start - j.arrival - s.pause).Seconds())
		}
		return j.end <= s.now
	})
	if s.load += (busy*float64(len(s.free)) - s.load) * -math.Expm1(-tick.Seconds()/60); s.now%(5*time.Second) == 0 {
		s.loadSeen = s.load
	}
	readings := [signalCount]mean{CPU: {min(busy+s.others, 1), 1}, Memory: {s.memory, 1}, Load: {s.loadSeen, 1}}
	if slices.Sort(delays); len(delays) > 0 {
		readings[SchedulerDelay] = mean{s.delay + delays[len(delays)*9/10], 1}
	}
	s.update(s.now, readings)
	return busy
}

func TestOverloadIsHeldAtTheThreshold(t *testing.T) {
	const second = time.Second
	for name, c := range map[string]struct {
		thresholds   Values
		workers      int
		work, pause  time.Duration
		settle, span time.Duration
		goodput      float64
		p99          time.Duration
	}{
		"cpu":                  {Values{CPU: 0.9}, 1, 2 * ms, 0, 5 * second, 30 * second, 0.88, 25 * ms},
		"cpu, many cores":      {Values{CPU: 0.8}, 16, 10 * ms, 0, 5 * second, 10 * second, 0.78, 25 * ms},
		"cpu, heavy calls":     {Values{CPU: 0.8}, 2, 200 * ms, 0, 10 * second, 120 * second, 0.75, 2 * second},
		"cpu, after a wait":    {Values{CPU: 0.8}, 4, 10 * ms, 500 * ms, 10 * second, 60 * second, 0.78, 1500 * ms},
		"latency":              {Values{Latency: 0.1}, 20, 50 * ms, 0, 10 * second, 60 * second, 0.95, 200 * ms},
		"latency, short":       {Values{Latency: 0.01}, 4, 2 * ms, 0, 10 * second, 10 * second, 0.9, 50 * ms},
		"latency, long":        {Values{Latency: 2}, 50, second, 0, 40 * second, 300 * second, 0.95, 4 * second},
		"latency, few calls":   {Values{Latency: 0.5}, 2, 200 * ms, 0, 30 * second, 300 * second, 0.9, 1500 * ms},
		"scheduler_delay":      {Values{SchedulerDelay: 0.01}, 2, 2 * ms, 0, 10 * second, 20 * second, 0.9, 50 * ms},
		"load":                 {Values{Load: 4}, 16, 200 * ms, 0, 180 * second, 300 * second, 0.22, 400 * ms},
		"several, cpu decides": {Values{CPU: 0.8, Memory: 0.9, Latency: 0.2, SchedulerDelay: 0.05}, 2, 4 * ms, 0, 5 * second, 30 * second, 0.78, 25 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			s := newService(c.thresholds, c.workers, c.work)
			s.pause = c.pause
			healthy, overloaded := mix{normal: 0.4}, mix{normal: 3}
			if c.thresholds[Load] > 0 {
				healthy, overloaded = mix{normal: 0.1}, mix{normal: 0.75}
			}
			check.Between(t, "shed when healthy", s.run(c.span, healthy).shed.normal, 0, 0.01)
			s.run(c.settle, overloaded)
			o := s.run(c.span, overloaded)
			check.Between(t, "goodput", o.goodput, c.goodput, c.goodput+0.13)
			check.Between(t, "p99", o.p99, 0, c.p99)
			check.Between(t, "busy in the slackest second", o.slackest, c.goodput/3, 1)
			s.run(c.settle, healthy)
			check.Between(t, "shed afterwards", s.run(c.span, healthy).shed.normal, 0, 0.01)
		})
	}
}

func TestShedsOnlyTheExcess(t *testing.T) {
	for _, offered := range []float64{0.7, 0.9, 1.2, 2, 20} {
		s := newService(Values{CPU: 0.8}, 2, 5*ms)
		s.run(5*time.Second, mix{normal: 0.5})
		s.run(15*time.Second, mix{normal: offered})
		want := max(1-0.8/offered, 0)
		check.Between(t, "shed", s.run(10*time.Second, mix{normal: offered}).shed.normal, want-0.03, want+0.03)
		check.Between(t, "the share that is shown", s.shedShare.value(), want-0.1, want+0.1)
	}
}

func TestLowestPriorityGoesFirst(t *testing.T) {
	for _, c := range []struct{ offered, want mix }{
		{mix{1, 0.2, 0.2}, mix{0.6, 0, 0}},
		{mix{1, 1, 0.3}, mix{1, 0.5, 0}},
		{mix{0.5, 0.5, 1.6}, mix{1, 1, 0.5}},
	} {
		s := newService(Values{CPU: 0.8}, 2, 5*ms)
		s.run(10*time.Second, c.offered)
		got := s.run(20*time.Second, c.offered).shed
		check.Between(t, "low", got.low, c.want.low-0.03, c.want.low+0.03)
		check.Between(t, "normal", got.normal, c.want.normal-0.03, c.want.normal*1.06)
		check.Between(t, "high", got.high, c.want.high-0.03, c.want.high*1.06)
	}
}

func TestAFloodThatGrowsChangesNothing(t *testing.T) {
	s := newService(Values{CPU: 0.9}, 1, 2*ms)
	s.run(10*time.Second, mix{normal: 2})
	check.Between(t, "p99", s.run(2*time.Second, mix{normal: 20}).p99, 0, 25*ms)
}

func TestComesBackFromWhatSheddingCannotCure(t *testing.T) {
	for name, c := range map[string]struct {
		thresholds Values
		ill, well  func(*service)
		seconds    float64
	}{
		"cpu":             {Values{CPU: 0.8}, func(s *service) { s.others = 1 }, func(s *service) { s.others = 0 }, 4},
		"memory":          {Values{Memory: 0.9}, func(s *service) { s.memory = 0.91 }, func(s *service) { s.memory = 0.899 }, 10},
		"scheduler_delay": {Values{SchedulerDelay: 0.005}, func(s *service) { s.delay = 0.05 }, func(s *service) { s.delay = 0 }, 4},
		"with streams":    {Values{SchedulerDelay: 0.005}, func(s *service) { s.delay, s.streams = 0.05, true }, func(s *service) { s.delay = 0 }, 4},
		"latency":         {Values{Latency: 0.1}, func(s *service) { s.pause = 300 * ms }, func(s *service) { s.pause = 0 }, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, traffic := newService(c.thresholds, 4, 10*ms), mix{normal: 0.3}
			s.run(5*time.Second, traffic)
			c.ill(s)
			s.run(2*time.Minute, traffic)
			check.Between(t, "shed while ill", s.run(10*time.Second, traffic).shed.normal, 0.95, 1)
			c.well(s)
			seconds := 0
			for seconds < 100 && s.run(time.Second, traffic).shed.normal > 0 {
				seconds++
			}
			check.Between(t, "seconds to recover", float64(seconds), 0, c.seconds)
			if s.run(3*time.Second, traffic); s.pace.Load() != nil {
				t.Error("it has not let go")
			}
		})
	}
}

func TestLetsGoWhenTrafficHasStopped(t *testing.T) {
	s := newService(Values{Latency: 0.02}, 4, 2*ms)
	s.pause = 100 * ms
	s.run(10*time.Second, mix{normal: 0.5})
	s.pause = 0
	s.run(3*time.Second, mix{normal: 1e-6})
	check.Between(t, "shed", s.run(time.Second, mix{normal: 0.5}).shed.normal, 0, 0)
}

func TestHoldsAServiceThatHasLostMostOfItsWorkers(t *testing.T) {
	s := newService(Values{Latency: 0.1}, 100, 20*ms)
	s.run(5*time.Second, mix{normal: 1.5})
	s.free = s.free[:5]
	s.run(30*time.Second, mix{normal: 30})
	o := s.run(20*time.Second, mix{normal: 30})
	check.Between(t, "goodput", o.goodput, 0.95, 1.05)
	check.Between(t, "p99", o.p99, 0, 200*ms)
}

func TestARaisedThreshold(t *testing.T) {
	t.Run("ends shedding that was no cure", func(t *testing.T) {
		s := newService(Values{Memory: 0.8}, 4, 10*ms)
		s.memory = 0.95
		s.run(10*time.Second, mix{normal: 0.5})
		s.setThresholds(Values{Memory: 0.97}, s.now)
		check.Between(t, "shed", s.run(time.Second, mix{normal: 0.5}).shed.normal, 0, 0)
	})
	t.Run("lets no flood in", func(t *testing.T) {
		s := newService(Values{CPU: 0.8}, 1, 2*ms)
		s.run(10*time.Second, mix{normal: 3})
		s.setThresholds(Values{CPU: 0.9}, s.now)
		check.Between(t, "p99", s.run(3*time.Second, mix{normal: 3}).p99, 0, 25*ms)
	})
}

func TestHighPriorityStaysAheadAtATrickle(t *testing.T) {
	p := newPace(minRate, nil, 0)
	passed := map[chain.Level]float64{}
	for range 100 {
		for _, level := range []chain.Level{chain.Low, chain.High} {
			if p.take(level, 0) {
				passed[level]++
			}
		}
	}
	check.Between(t, "low", passed[chain.Low], 1, 1)
	check.Between(t, "high", passed[chain.High], 3, 3)
}

func TestAShortSpikeShedsNothing(t *testing.T) {
	s, traffic := newService(Values{CPU: 0.8}, 4, 10*ms), mix{normal: 0.3}
	s.run(5*time.Second, traffic)
	s.others = 1
	shed := s.run(500*ms, traffic).shed.normal
	s.others = 0
	check.Between(t, "shed", shed+s.run(5*time.Second, traffic).shed.normal, 0, 0)
}

func TestOneBadReadingShedsNothing(t *testing.T) {
	s, traffic := newService(Values{SchedulerDelay: 0.01}, 4, 10*ms), mix{normal: 0.3}
	s.run(5*time.Second, traffic)
	s.delay = 1
	s.run(tick, traffic)
	s.delay = 0
	check.Between(t, "shed", s.run(5*time.Second, traffic).shed.normal, 0, 0)
}

func TestABacklogIsNotWaitedOut(t *testing.T) {
	s := newService(Values{CPU: 0.9}, 1, 2*ms)
	s.run(5*time.Second, mix{normal: 0.5})
	check.Between(t, "p99 of the onset", s.run(3*time.Second, mix{normal: 3}).p99, 0, 700*ms)
}
