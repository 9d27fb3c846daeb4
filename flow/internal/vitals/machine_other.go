//go:build !linux && !darwin && !windows

package vitals

func totalMemory() (uint64, error) { return 0, errUnsupported }

func loadAverage() (float64, error) { return 0, errUnsupported }
