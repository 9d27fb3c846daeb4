package main

import (
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/exampletest"
)

func TestOutput(t *testing.T) {
	exampletest.Run(t, main, `error: pricing is down
error: pricing is down
price: $10 (cached)
price: $10 (cached)
price: $12 (live)
`)
}
