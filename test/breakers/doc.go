// Package breakers tests circuit breakers and the off switch.
package breakers
