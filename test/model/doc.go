// Package model tests a Guard against a simple model of its rules, on random histories.
package model
