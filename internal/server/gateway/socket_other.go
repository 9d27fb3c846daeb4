//go:build !linux

package gateway

import (
	"errors"
	"net"
)

// A directIO exists only on Linux. Other systems take no system calls that bypass their libraries.
type directIO struct{}

func newDirectIO(net.Conn) *directIO { return nil }

func (*directIO) read([]byte) (int, error) { return 0, errors.ErrUnsupported }

func (*directIO) tryWrite([]byte) int { return 0 }
