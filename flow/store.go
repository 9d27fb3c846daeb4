// Package flow has what a program supplies for its flow rules: the [Store] in which
// processes share their rates.
package flow

import "github.com/spillway-go/spillway/internal/remote"

// A Store is where cluster rules count. Package cluster has one on Redis.
type Store interface {
	remote.Store
}
