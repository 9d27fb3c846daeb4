package spillway_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

func TestAFloodOfEventsHidesNoOtherKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		r := newRig(t, "degrade: [{resource: A, per: user, show_keys: true, error_count: 1}]")
		time.Sleep(time.Second)
		for i := range 1000 {
			r.offer("A", 1, errBoom, entry.Attr("user", fmt.Sprint(i)))
		}

		events := r.Events()
		equal(t, "events", len(events), 51)
		equal(t, "first", fmt.Sprint(events[0].Kind, " ", events[0].Time.Sub(start)), string(spillway.RulesApplied)+" 0s")
		equal(t, "second", events[1].Key, "950")
		equal(t, "last", fmt.Sprint(events[50].Key, " ", events[50].Time.Sub(start)), "999 1s")
	})
}
