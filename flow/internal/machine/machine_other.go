//go:build !linux && !darwin && !windows

package machine

func totalMemory() (uint64, error) { return 0, errUnsupported }

func loadAverage() (float64, error) { return 0, errUnsupported }
