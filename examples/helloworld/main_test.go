package main

import (
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/internal/testkit/exampletest"
)

func TestOutput(t *testing.T) {
	defer spillway.SetDefault(nil) // its clock ends with the test
	exampletest.Run(t, main, `passed 20, blocked 80
passed 20, blocked 80
passed 20, blocked 80
`)
}
