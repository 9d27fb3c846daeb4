package spillway_test

import (
	"path/filepath"
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource/file"
)

func TestClusterRuleIsRefusedWithoutAStore(t *testing.T) {
	for _, opts := range [][]spillway.Option{nil, {spillway.WithStore(nil)}} {
		r, document := newRig(t, flowRule("rate: 2/h"), opts...), flowRule("name: quota, rate: 9/h, cluster: true")
		mentions(t, r.Load(parse(t, document)), "quota", "WithStore", "WithoutCluster")

		path := filepath.Join(t.TempDir(), "rules.yaml")
		write(t, path, document+"\n")
		mentions(t, r.Watch(t.Context(), file.New(path)), "rules.yaml", "quota", "WithStore")
		r.admits("A", 2, 9)
	}
}

func TestWithoutClusterCountsTheWholeRateHere(t *testing.T) {
	for _, fallback := range []string{"local_rate: 1/h", "on_store_error: allow", "on_store_error: block"} {
		r := newRig(t, flowRule("rate: 5/h, cluster: true, "+fallback), spillway.WithoutCluster())
		r.admits("A", 5, 9)
		equal(t, "Store", r.Store(), spillway.StoreStatus{})
	}
}
