package simulate

import (
	"time"

	"github.com/spillway-go/spillway/internal/accesslog"
	"github.com/spillway-go/spillway/internal/chain"
)

// A call is what the replay keeps of a line.
type call struct {
	at, logged time.Duration // when it arrives and the time on its line, since the Unix epoch
	line       int64
	size       int // in bytes, roughly

	resource string
	schema   *schema
	values   []string // of the schema's attributes
	weight   int
	level    chain.Option

	latency time.Duration
	timed   bool
	outcome accesslog.Outcome
}

// Attr implements [chain.Source].
func (c *call) Attr(name string) string {
	if i, ok := c.schema.positions[name]; ok {
		return c.values[i]
	}
	return ""
}

// A schema says what is kept of the lines of a log. It is never modified.
type schema struct {
	attributes []string
	positions  map[string]int
	keys       [][]string // those whose rates are shown
}
