// Customslot adds a check of its own to every call: it turns calls away while
// the service is draining, and reports how the others end.
package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

type drain struct {
	on atomic.Bool
}

func (d *drain) Enter(*entry.Call) (entry.Ticket, *entry.BlockError) {
	if d.on.Load() {
		return 0, &entry.BlockError{Rule: "draining"}
	}
	return 0, nil
}

func (d *drain) Exit(c *entry.Call, _ entry.Ticket, outcome entry.Outcome) {
	fmt.Println(c.Resource(), outcome)
}

func main() {
	slot := new(drain)
	guard := spillway.New(spillway.WithSlot(slot))
	defer guard.Close()

	upload := func(result error) {
		e, err := guard.Entry(context.Background(), "upload")
		if err != nil {
			fmt.Println(err)
			return
		}
		defer e.Exit()
		e.Fail(result)
	}
	upload(nil)
	upload(errors.New("disk full"))
	slot.on.Store(true)
	upload(nil)
}
