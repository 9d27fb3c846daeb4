// Package flow enforces the rules that limit calls: rates, concurrency limits, and the system
// rules that shed load.
//
// Programs write those rules with package rules, and a Guard enforces them. All that a program
// takes from here is a [Store], in which processes share their rates.
package flow
