package rules_test

import (
	"testing"
	"time"

	"github.com/spillway-go/spillway/rules"
)

func TestClusterFieldsRoundTrip(t *testing.T) {
	type fields struct {
		cluster  bool
		fallback rules.Fallback
		local    rules.Limit
	}
	for text, want := range map[string]fields{
		"cluster: false":                       {},
		"cluster: true":                        {cluster: true},
		"cluster: true, on_store_error: allow": {cluster: true, fallback: rules.AllowAll},
		"cluster: true, onStoreError: Block":   {cluster: true, fallback: rules.BlockAll},
		"cluster: true, local_rate: 2.5/min":   {cluster: true, local: rules.Rate(2.5, time.Minute)},
		"cluster: true, local_rate: 0/s":       {cluster: true, local: rules.QPS(0)},
	} {
		set, err := rules.Parse([]byte("flow: [{resource: a, qps: 9, " + text + "}]"))
		if err != nil {
			t.Fatal(err)
		}
		for _, format := range formats {
			var again rules.Set
			data, err := format.marshal(set)
			if err == nil {
				err = format.unmarshal(data, &again)
			}
			if err != nil {
				t.Fatalf("%s in %s: %v", text, format.name, err)
			}
			if f := again.Flow[0]; (fields{f.Cluster, f.OnStoreError, f.LocalRate}) != want {
				t.Errorf("%s came back from %s as %v", text, format.name, f)
			}
		}
	}
}
