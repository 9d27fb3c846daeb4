package entry_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

// A drain blocks new calls once the program has started to shut down.
type drain struct{ started atomic.Bool }

func (d *drain) Enter(*entry.Call) (entry.Ticket, *entry.BlockError) {
	if d.started.Load() {
		return 0, &entry.BlockError{Rule: "shutting down"}
	}
	return 0, nil
}

func (d *drain) Exit(c *entry.Call, _ entry.Ticket, outcome entry.Outcome) {
	fmt.Println(c.Resource(), outcome)
}

func ExampleSlot() {
	var shutdown drain
	guard := spillway.New(spillway.WithSlot(&shutdown))
	defer guard.Close()

	e, _ := guard.Entry(context.Background(), "checkout")
	shutdown.started.Store(true)
	_, err := guard.Entry(context.Background(), "checkout")
	fmt.Println(err)
	e.Exit()
	// Output:
	// spillway: "checkout" blocked by rule "shutting down" (custom)
	// checkout succeeded
}
