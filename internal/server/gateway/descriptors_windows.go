package gateway

import (
	"math"
	"syscall"

	"golang.org/x/sys/windows"
)

// shortages are the errors of a machine that has no descriptor, memory or local port left.
var shortages = []syscall.Errno{windows.WSAEMFILE, windows.WSAENOBUFS, windows.WSAEADDRINUSE}

// fileLimit returns how many files the process may have open. Windows has no such limit.
func fileLimit() int64 { return math.MaxInt32 }
