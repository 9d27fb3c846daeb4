// Package layers tests that the folders keep to the design: which may import which, and how many
// there are.
package layers
