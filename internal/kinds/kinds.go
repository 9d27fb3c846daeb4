// Package kinds is the list of the kinds of rule that the engine is given.
package kinds

import (
	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/flow"
	"github.com/spillway-go/spillway/internal/engine/kind"
)

// All returns the kinds for one Guard or replay, by their lists in a document.
func All(host *kind.Host) map[string]kind.Kind {
	return map[string]kind.Kind{
		"flow":     flow.NewKind(host),
		"system":   flow.NewSystemKind(host),
		"degrade":  degrade.NewKind(host),
		"access":   access{},
		"priority": priority{},
	}
}
