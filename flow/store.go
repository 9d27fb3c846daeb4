package flow

import "github.com/spillway-go/spillway/internal/engine/store"

// A Store is where cluster rules count. Package cluster has the one on Redis. Programs cannot
// write another, because what a rule and its store say to each other changes between versions.
type Store interface {
	store.Store
}
