package observing

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestAFloodOfEventsHidesNoOtherKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		r := rig.New(t, "degrade: [{resource: A, per: user, show_keys: true, error_count: 1}]")
		time.Sleep(time.Second)
		for i := range 1000 {
			r.Offer("A", 1, rig.ErrBoom, entry.Attr("user", fmt.Sprint(i)))
		}

		events := r.Events()
		check.Equal(t, "events", len(events), 51)
		check.Equal(t, "first", fmt.Sprint(events[0].Kind, " ", events[0].Time.Sub(start)), string(spillway.RulesApplied)+" 0s")
		check.Equal(t, "second", events[1].Key, "950")
		check.Equal(t, "last", fmt.Sprint(events[50].Key, " ", events[50].Time.Sub(start)), "999 1s")
	})
}
