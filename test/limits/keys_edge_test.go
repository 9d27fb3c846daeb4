package limits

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

func TestOverrideWithABurstIsABucketUnderTheDefaultAlgorithm(t *testing.T) {
	for _, limit := range []int{0, 10} {
		rig.Bubble(t, fmt.Sprint(limit), func(t *testing.T) {
			document := fmt.Sprintf("name: r, qps: %d, per: user, overrides: {ann: {qps: 20, burst: 40}, cy: 3}", limit)
			r := rig.New(t, rig.FlowRule(document))
			r.Admits("A", 40, 99, rig.User("ann"))
			r.Admits("A", limit, 99, rig.User("bob"))
			r.Admits("A", 3, 99, rig.User("cy"))

			r.MustLoad(rig.FlowRule(document + ", wait: 10ms"))
			time.Sleep(500 * time.Millisecond)
			r.Admits("A", 10, 99, rig.User("ann"))
			r.Admits("A", 0, 99, rig.User("bob"))
			check.Equal(t, "keys", r.Rules()[0].Keys, 3)
		})
	}
}

func TestAddressCountsWithoutItsPort(t *testing.T) {
	r := rig.New(t, rig.FlowRule("rate: 1/h, per: ip")+"\naccess: [{resource: A, deny: {ip: [10.0.0.0/8, 'fd00::/8']}}]")
	for _, address := range []string{"10.0.0.1:1234", "[fd00::1]:443", "[::ffff:10.0.0.1]:80"} {
		check.Equal(t, address, r.Blocks("A", entry.Attr("ip", address)).Reason, entry.ReasonAccess)
	}
	for first, second := range map[string]string{"192.0.2.1:1": "192.0.2.1", "2001:db8::1": "[2001:db8::2]:2"} {
		r.Admits("A", 1, 1, entry.Attr("ip", first))
		r.Admits("A", 0, 1, entry.Attr("ip", second))
	}
}

func TestFullKeyTableIsReportedOnce(t *testing.T) {
	for _, document := range []string{
		rig.FlowRule("name: r, rate: 9/h, per: user, max_keys: 2"),
		rig.DegradeRule("name: r, error_ratio: 50%, window: 1h, per: user, max_keys: 2"),
	} {
		synctest.Test(t, func(t *testing.T) {
			r := rig.New(t, document)
			for i := range 200 {
				r.Admits("A", 1, 1, rig.User(fmt.Sprint(i)))
				check.Equal(t, "events", len(r.EventsOf(spillway.TableFull)), min(i/2, 1))
				time.Sleep(time.Second)
			}
			check.Equal(t, "event", r.EventsOf(spillway.TableFull)[0], spillway.Event{Kind: spillway.TableFull, Resource: "A", Rule: "r"})
		})
	}
}

func TestOldCallHasNoSayInAKeysNewCircuit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.DegradeRule("consecutive_errors: 1, open_for: 1s, per: user"))
		old := r.Hold("A", 1, 1, rig.User("ann"))[0]
		_ = r.Call("A", rig.ErrBoom, rig.User("ann"))
		time.Sleep(time.Second)
		r.Admits("A", 1, 1, rig.User("ann"))

		time.Sleep(2 * time.Minute) // long enough for a sweep
		old.Fail(rig.ErrBoom)
		old.Exit()
		r.Admits("A", 1, 1, rig.User("ann"))
	})
}
