//go:build !unix && !windows

package machine

import "time"

func processTime() (time.Duration, error) { return 0, errUnsupported }
