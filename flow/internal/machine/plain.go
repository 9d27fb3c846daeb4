//go:build !linux

package machine

import (
	"errors"
	"runtime"
	"runtime/metrics"
)

var errUnsupported = errors.New("there is no such reading on " + runtime.GOOS)

// plain is a machine with no control groups.
type plain struct{}

func thisMachine() machine { return plain{} }

func (plain) cpuQuotas() ([]cpuQuota, error) { return nil, nil }

func (plain) load() (float64, error) { return loadAverage() }

// memoryShare counts the memory that the Go runtime holds.
func (plain) memoryShare() (float64, error) {
	total, err := totalMemory()
	if err != nil {
		return 0, err
	}
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return float64(samples[0].Value.Uint64()-samples[1].Value.Uint64()) / float64(total), nil
}
