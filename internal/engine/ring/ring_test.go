package ring

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQueueBehavesAsASlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var q Queue[int]
	var want []int
	for step := range 2000 {
		switch action := rng.IntN(9); {
		case action < 5 || len(want) == 0:
			q.Push(step)
			want = append(want, step)
		case action < 8:
			if got := q.Pop(); got != want[0] {
				t.Fatalf("step %d: popped %d, want %d", step, got, want[0])
			}
			want = want[1:]
		default:
			i := rng.IntN(len(want))
			q.Remove(i)
			want = slices.Delete(want, i, i+1)
		}
		got := make([]int, q.Len())
		for i := range got {
			got[i] = *q.At(i)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("step %d: holds %v, want %v", step, got, want)
		}
	}
}
