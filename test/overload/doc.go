// Package overload tests auto limits and system rules.
package overload
