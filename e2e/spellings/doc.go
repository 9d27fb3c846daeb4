// Package spellings tests that no spelling of a path gets past its rule to a real server.
package spellings
