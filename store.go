package spillway

import (
	"time"

	"github.com/spillway-go/spillway/flow"
)

// WithStore sets where the rules that say "cluster: true" count. The Guard does not
// close it. A Guard with neither this option nor [WithoutCluster] refuses such rules.
func WithStore(store flow.Store) Option {
	return func(s *settings) {
		s.store = store
		s.countsAlone = false
	}
}

// WithoutCluster makes cluster rules count in this process alone, at their whole rate, as
// suits a test or a laptop.
func WithoutCluster() Option {
	return func(s *settings) {
		s.store = nil
		s.countsAlone = true
	}
}

// A StoreStatus describes the store of cluster rules, as the last calls have found it.
type StoreStatus struct {
	// Err is why the store is lost, or nil if it is not.
	Err error
	// Since is when it was lost, or came back. It is zero if it has never been lost.
	Since time.Time
}

// Store returns the status of the store, which is zero if the Guard has none.
func (g *Guard) Store() (status StoreStatus) {
	if g.store != nil {
		status.Since, status.Err = g.store.Status()
	}
	return status
}
