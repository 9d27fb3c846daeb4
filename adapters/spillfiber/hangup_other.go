//go:build !linux

package spillfiber

import "syscall"

// hasHungUp cannot tell here without taking data that the server needs.
func hasHungUp(syscall.Conn) bool { return false }
