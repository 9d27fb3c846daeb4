package overload

import (
	"math"
	"time"
)

// A mean is a weighted average in the making. The zero mean has seen nothing.
type mean struct{ sum, weight float64 }

func (m mean) value() float64 {
	if m.weight == 0 {
		return 0
	}
	return m.sum / m.weight
}

func (m *mean) add(more mean) { m.sum, m.weight = m.sum+more.sum, m.weight+more.weight }

// fade lets time pass, for a mean over about the given span.
func (m *mean) fade(elapsed, span time.Duration) {
	keep := math.Exp(-elapsed.Seconds() / span.Seconds())
	m.sum, m.weight = m.sum*keep, m.weight*keep
}
