// Package limits tests limits on rate and concurrency, for all calls and by key.
package limits
