// Package reloading tests how rules are loaded, watched and edited, and what state they keep.
package reloading
