package redis

import (
	"testing"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

func TestRehearsedCallBooksItsTurnWithoutWaiting(t *testing.T) {
	t.Parallel()
	g := startServer(t).guard(quota("rate: 1/h, wait: 150m, algorithm: leaky-bucket"))
	g.Admits("A", 3, 5, chain.Rehearse())
	check.Equal(t, "Reason", g.Blocks("A").Reason, entry.ReasonRate)
}
