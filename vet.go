package spillway

import (
	"errors"
	"fmt"

	"github.com/spillway-go/spillway/internal/ledger"
	"github.com/spillway-go/spillway/internal/overload"
)

var errNoStore = errors.New("cluster: this Guard has no store; give it one with WithStore, or count in this process with WithoutCluster")

// vet refuses a good document that has a rule which this Guard cannot enforce.
func (g *Guard) vet(d *ledger.Document) *ledger.Document {
	var machine overload.Checker
	for _, r := range d.Rules {
		var err error
		switch {
		case r.Flow != nil && r.Flow.Cluster && !g.takesCluster:
			err = errNoStore
		case r.System != nil:
			err = machine.Check(r.System)
		}
		if err != nil {
			return &ledger.Document{Name: d.Name, Version: d.Version, Err: fmt.Errorf("%s: rule %q: %w", d.Name, r.Label(), err)}
		}
	}
	return d
}
