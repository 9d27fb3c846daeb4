package main

import "testing"

// TestLoopsDoTheirJobs guards against a race won by doing something else.
func TestLoopsDoTheirJobs(t *testing.T) {
	const calls = 1000
	for _, j := range jobs {
		for _, c := range contenders {
			run := c.setUp(j)
			if run == nil {
				continue
			}
			if admitted := run(calls); !j.expects(admitted, calls) {
				t.Errorf("%s, %s: admitted %d of %d calls", j.name, c.name, admitted, calls)
			}
		}
	}
}

// BenchmarkJobs runs the table's cases one by one, for profiling.
func BenchmarkJobs(b *testing.B) {
	for _, j := range jobs {
		for _, c := range contenders {
			if c.setUp(j) == nil {
				continue
			}
			b.Run(j.name+"/"+c.name, func(b *testing.B) {
				run := c.setUp(j)
				b.ReportAllocs()
				b.ResetTimer()
				inParallel(run, b.N)
			})
		}
	}
}
