//go:build !unix && !windows

package vitals

import "time"

func processTime() (time.Duration, error) { return 0, errUnsupported }
