// Package waiting tests calls that wait: queues, priorities and pacing.
package waiting
