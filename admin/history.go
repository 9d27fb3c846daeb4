package admin

import (
	"math"
	"net/http"
	"time"

	"github.com/spillway-go/spillway/stat"
)

// A history is calls a second, oldest first. Each figure is for one step of so many seconds,
// but the last, which runs from the start of the step before it to End.
type history struct {
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Step    float64   `json:"step"`
	Passed  []float64 `json:"passed"`
	Blocked []float64 `json:"blocked"`
	Failed  []float64 `json:"failed"`
}

func historyOf(steps []stat.Step) history {
	n := len(steps)
	h := history{Passed: make([]float64, n), Blocked: make([]float64, n), Failed: make([]float64, n)}
	for i, s := range steps {
		if i == 0 {
			h.Start, h.Step = s.Start, s.Length.Seconds()
		}
		h.End = s.Start.Add(s.Length)
		// By itself a step just begun would make a second's permits look like ten times the limit.
		if i == n-1 && i > 0 {
			s = add(s, steps[i-1])
			s.Length += steps[i-1].Length
		}
		rate := func(calls int64) float64 { return math.Round(float64(calls)/max(s.Length.Seconds(), 1)*100) / 100 }
		h.Passed[i], h.Blocked[i], h.Failed[i] = rate(s.Passed), rate(s.Blocked), rate(s.Failed)
	}
	return h
}

// add returns s with the calls of other as well.
func add(s, other stat.Step) stat.Step {
	s.Passed, s.Blocked, s.Failed = s.Passed+other.Passed, s.Blocked+other.Blocked, s.Failed+other.Failed
	return s
}

// A traffic is the calls of all resources together.
type traffic struct {
	counts
	History history `json:"history"`
}

func (a *api) traffic(*http.Request, role) (traffic, error) {
	resources := a.currentResources()
	total := a.total.get("", func(*history) *history {
		var sum []stat.Step
		for _, r := range resources.resources {
			if r.Passed+r.Blocked > 0 {
				sum = addSteps(sum, a.guard.History(r.name))
			}
		}
		return new(historyOf(sum))
	})
	return traffic{resources.total, *total}, nil
}

// addSteps adds to sum the steps of a history that was read later, and may have moved on.
func addSteps(sum, steps []stat.Step) []stat.Step {
	if sum == nil {
		return steps
	}
	for i := range sum {
		if len(steps) > 0 && steps[0].Start.Equal(sum[i].Start) {
			sum[i], steps = add(sum[i], steps[0]), steps[1:]
		}
	}
	return sum
}
