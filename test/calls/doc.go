// Package calls tests the life of one call, and which rules apply to it.
package calls
