// Package observing tests what a Guard reports, and what it keeps private.
package observing
