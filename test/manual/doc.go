// Package manual tests that the manual's examples work and its links resolve.
package manual
