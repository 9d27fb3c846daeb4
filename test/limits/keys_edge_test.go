package spillway_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
)

func TestOverrideWithABurstIsABucketUnderTheDefaultAlgorithm(t *testing.T) {
	for _, limit := range []int{0, 10} {
		bubble(t, fmt.Sprint(limit), func(t *testing.T) {
			document := fmt.Sprintf("name: r, qps: %d, per: user, overrides: {ann: {qps: 20, burst: 40}, cy: 3}", limit)
			r := newRig(t, flowRule(document))
			r.admits("A", 40, 99, user("ann"))
			r.admits("A", limit, 99, user("bob"))
			r.admits("A", 3, 99, user("cy"))

			r.load(flowRule(document + ", wait: 10ms"))
			time.Sleep(500 * time.Millisecond)
			r.admits("A", 10, 99, user("ann"))
			r.admits("A", 0, 99, user("bob"))
			equal(t, "keys", r.Rules()[0].Keys, 3)
		})
	}
}

func TestAddressCountsWithoutItsPort(t *testing.T) {
	r := newRig(t, flowRule("rate: 1/h, per: ip")+"\naccess: [{resource: A, deny: {ip: [10.0.0.0/8, 'fd00::/8']}}]")
	for _, address := range []string{"10.0.0.1:1234", "[fd00::1]:443", "[::ffff:10.0.0.1]:80"} {
		equal(t, address, r.blocks("A", entry.Attr("ip", address)).Reason, entry.ReasonAccess)
	}
	for first, second := range map[string]string{"192.0.2.1:1": "192.0.2.1", "2001:db8::1": "[2001:db8::2]:2"} {
		r.admits("A", 1, 1, entry.Attr("ip", first))
		r.admits("A", 0, 1, entry.Attr("ip", second))
	}
}

func TestFullKeyTableIsReportedOnce(t *testing.T) {
	for _, document := range []string{
		flowRule("name: r, rate: 9/h, per: user, max_keys: 2"),
		degradeRule("name: r, error_ratio: 50%, window: 1h, per: user, max_keys: 2"),
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, document)
			for i := range 200 {
				r.admits("A", 1, 1, user(fmt.Sprint(i)))
				equal(t, "events", len(r.eventsOf(spillway.TableFull)), min(i/2, 1))
				time.Sleep(time.Second)
			}
			equal(t, "event", r.eventsOf(spillway.TableFull)[0], spillway.Event{Kind: spillway.TableFull, Resource: "A", Rule: "r"})
		})
	}
}

func TestOldCallHasNoSayInAKeysNewCircuit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, degradeRule("consecutive_errors: 1, open_for: 1s, per: user"))
		old := r.hold("A", 1, 1, user("ann"))[0]
		_ = r.call("A", errBoom, user("ann"))
		time.Sleep(time.Second)
		r.admits("A", 1, 1, user("ann"))

		time.Sleep(2 * time.Minute) // long enough for a sweep
		old.Fail(errBoom)
		old.Exit()
		r.admits("A", 1, 1, user("ann"))
	})
}
