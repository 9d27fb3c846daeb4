package main

import (
	"fmt"
	"testing"
)

// TestLoopsDoTheirJobs guards against a race won by doing something else.
func TestLoopsDoTheirJobs(t *testing.T) {
	const calls = 10_000
	for _, j := range jobs {
		j.keys = min(j.keys, calls)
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
			b.Run(j.name+"/"+c.name, func(b *testing.B) {
				run := c.setUp(j)
				if run == nil {
					b.SkipNow() // the library has nothing like it
				}
				b.ReportAllocs()
				b.ResetTimer()
				j.inParallel(run, b.N)
			})
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for _, n := range []int{10, 10_000, 100_000} {
		names := job{resources: n}.resourceNames()
		b.Run(fmt.Sprint("first/", n), func(b *testing.B) {
			for b.Loop() {
				spillwayLoader(names)(1)()
			}
		})
		b.Run(fmt.Sprint("patterns/", n), func(b *testing.B) {
			for b.Loop() {
				patternLoader(names)(1)()
			}
		})
		b.Run(fmt.Sprint("change one/", n), func(b *testing.B) {
			prepare := spillwayLoader(names)
			loads := []func(){prepare(1), prepare(2)}
			loads[1]()
			for i := 0; b.Loop(); i++ {
				loads[i%2]()
			}
		})
	}
}

func BenchmarkAdapters(b *testing.B) {
	for _, j := range adapterJobs {
		b.Run(j.name, func(b *testing.B) {
			run, _ := j.loop(bySpillway)
			b.ReportAllocs()
			b.ResetTimer()
			run(b.N)
		})
	}
}
