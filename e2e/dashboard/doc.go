// Package dashboard tests the dashboard in a real browser. It runs the program that
// $CHROMIUM names, or else chromium.
package dashboard
