// Package e2e tests Spillway against real servers. It is a module of its own, so
// that they stay out of users' builds.
package e2e
