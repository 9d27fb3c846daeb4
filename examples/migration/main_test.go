package main

import (
	"testing"

	"github.com/alibaba/sentinel-golang/core/stat"

	"github.com/spillway-go/spillway/internal/testkit/exampletest"
)

func TestOutput(t *testing.T) {
	t.Cleanup(stat.ResetResourceNodeMap) // another run starts at the same fake time
	exampletest.Run(t, main, `Sentinel alone: passed 10 of 20
1. shadow: passed 10 of 20
   5 calls ran that "checkout: qps 5" would have blocked
2. take over: passed 5 of 20
3. old and new call sites: passed 5 of 20
4. Spillway alone: passed 5 of 20
flow:
    - resource: checkout
      qps: 5
`)
}
