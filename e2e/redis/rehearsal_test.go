package redis

import (
	"testing"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/chain"
)

func TestRehearsedCallBooksItsTurnWithoutWaiting(t *testing.T) {
	t.Parallel()
	g := startServer(t).guard(quota("rate: 1/h, wait: 150m, algorithm: leaky-bucket"))
	g.admits("A", 3, 5, chain.Rehearse())
	equal(t, "Reason", g.blocks().Reason, entry.ReasonRate)
}
