package main

import (
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a client waits for its answer.
const patience = time.Second

func newClient() *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{MaxIdleConnsPerHost: 10_000}}
}

// get returns the status of the answer, or 0 if there was none in time.
func get(client *http.Client, url string) int {
	response, err := client.Get(url)
	if err != nil {
		return 0
	}
	defer response.Body.Close() //nolint:errcheck // It is only read.
	if _, err := io.Copy(io.Discard, response.Body); err != nil {
		return 0
	}
	return response.StatusCode
}

// capacity returns the most requests a second that the server answers to a few clients that
// never leave it idle: the best of three tries.
func capacity(url string) (best float64) {
	client := newClient()
	defer client.CloseIdleConnections()
	for range 3 {
		var served atomic.Int64
		var clients sync.WaitGroup
		start := time.Now()
		for range 8 {
			clients.Go(func() {
				for time.Since(start) < time.Second {
					if get(client, url) == http.StatusOK {
						served.Add(1)
					}
				}
			})
		}
		clients.Wait()
		best = max(best, float64(served.Load())/time.Since(start).Seconds())
	}
	return best
}

// A phase is a time in which requests arrive at random, at a rate a second.
type phase struct {
	rate   float64
	length time.Duration
}

// A result is what became of a request. Its latency counts from when it was due, so that a
// client that falls behind hides nothing.
type result struct {
	due, latency time.Duration
	status       int
}

// offer sends each request when it is due, whether or not the earlier ones have been answered.
func offer(url string, phases ...phase) (results []result) {
	rng := rand.New(rand.NewPCG(1, 2))
	var due, end time.Duration
	for _, p := range phases {
		for end += p.length; due < end; due += time.Duration(rng.ExpFloat64() / p.rate * float64(time.Second)) {
			results = append(results, result{due: due})
		}
	}

	client := newClient()
	defer client.CloseIdleConnections()
	var requests sync.WaitGroup
	start := time.Now()
	for i := range results {
		r := &results[i]
		time.Sleep(r.due - time.Since(start))
		requests.Go(func() {
			r.status = get(client, url)
			r.latency = time.Since(start) - r.due
		})
	}
	requests.Wait()
	return results
}

type summary struct {
	goodput  float64 // requests a second that were served in time
	timedOut float64 // as a share of all
	// latencies are those of the requests that were not refused, in order.
	latencies []time.Duration
}

// summarize judges the requests that were due between two times.
func summarize(results []result, from, to time.Duration) (s summary) {
	var all, served, timedOut float64
	for _, r := range results {
		if r.due < from || r.due >= to {
			continue
		}
		all++
		switch {
		case r.status == 0 || r.latency >= patience:
			timedOut++
			s.latencies = append(s.latencies, patience)
		case r.status == http.StatusOK:
			served++
			s.latencies = append(s.latencies, r.latency)
		}
	}
	slices.Sort(s.latencies)
	s.goodput, s.timedOut = served/(to-from).Seconds(), timedOut/all
	return s
}

func (s summary) quantile(q float64) string {
	if len(s.latencies) == 0 {
		return "none served"
	}
	latency := s.latencies[int(q*float64(len(s.latencies)))]
	if latency >= patience {
		return "over " + patience.String()
	}
	return latency.Round(time.Millisecond).String()
}
