package main

import (
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/exampletest"
)

func TestOutput(t *testing.T) {
	exampletest.Run(t, main, `rate: 5/min: passed 5 of 10, refused false
rate: 8/min: passed 3 of 10, refused false
rate: lots: passed 0 of 10, refused true
`)
}
