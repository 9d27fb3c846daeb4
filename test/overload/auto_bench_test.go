package overload

import (
	"context"
	"strconv"
	"testing"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// BenchmarkAuto sets an auto limit beside a fixed one.
func BenchmarkAuto(b *testing.B) {
	for _, keys := range []int{0, 1, 10_000} {
		for _, limit := range []string{"10000", "auto"} {
			b.Run("keys="+strconv.Itoa(keys)+"/limit="+limit, func(b *testing.B) {
				fields, opts := "concurrency: "+limit, make([][]entry.Option, max(keys, 1))
				for i := range keys {
					fields, opts[i] = "per: user, concurrency: "+limit, []entry.Option{rig.User(i)}
				}
				benchmarkRule(b, rig.FlowRule(fields), opts)
			})
		}
	}
}

func benchmarkRule(b *testing.B, document string, opts [][]entry.Option) {
	b.Helper()
	guard := rig.NewGuard(b, document)
	b.ReportAllocs()
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for i := 0; pb.Next(); i++ {
			e, err := guard.Entry(context.Background(), "A", opts[i%len(opts)]...)
			if err != nil {
				b.Error(err)
				return
			}
			e.Exit()
		}
	})
}
