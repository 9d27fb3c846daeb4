// Package cost tests what a Guard costs: allocations, memory, goroutines and libraries.
package cost
