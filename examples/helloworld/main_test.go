package main

import (
	"testing"

	"github.com/spillway-go/spillway/internal/exampletest"
)

func TestOutput(t *testing.T) {
	exampletest.Run(t, main, `passed 20, blocked 80
passed 20, blocked 80
passed 20, blocked 80
`)
}
