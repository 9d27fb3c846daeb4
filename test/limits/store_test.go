package limits

import (
	"path/filepath"
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource/file"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

func TestClusterRuleIsRefusedWithoutAStore(t *testing.T) {
	for _, opts := range [][]spillway.Option{nil, {spillway.WithStore(nil)}} {
		r, document := rig.New(t, rig.FlowRule("rate: 2/h"), opts...), rig.FlowRule("name: quota, rate: 9/h, cluster: true")
		check.Mentions(t, r.Load(rig.Parse(t, document)), "quota", "WithStore", "WithoutCluster")

		path := filepath.Join(t.TempDir(), "rules.yaml")
		check.WriteFile(t, path, document+"\n")
		check.Mentions(t, r.Watch(t.Context(), file.New(path)), "rules.yaml", "quota", "WithStore")
		r.Admits("A", 2, 9)
	}
}

func TestWithoutClusterCountsTheWholeRateHere(t *testing.T) {
	for _, fallback := range []string{"local_rate: 1/h", "on_store_error: allow", "on_store_error: block"} {
		r := rig.New(t, rig.FlowRule("rate: 5/h, cluster: true, "+fallback), spillway.WithoutCluster())
		r.Admits("A", 5, 9)
		check.Equal(t, "Store", r.Store(), spillway.StoreStatus{})
	}
}
