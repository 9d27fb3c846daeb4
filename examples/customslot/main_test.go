package main

import (
	"testing"

	"github.com/spillway-go/spillway/internal/testkit/exampletest"
)

func TestOutput(t *testing.T) {
	exampletest.Run(t, main, `upload succeeded
upload failed
spillway: "upload" blocked by rule "draining" (custom)
`)
}
