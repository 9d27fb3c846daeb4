package machine

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

func totalMemory() (uint64, error) { return unix.SysctlUint64("hw.memsize") }

func loadAverage() (float64, error) {
	data, err := unix.SysctlRaw("vm.loadavg")
	if err != nil {
		return 0, err
	}
	var loadavg struct {
		Loads [3]uint32
		_     uint32
		Scale int64
	}
	if _, err := binary.Decode(data, binary.NativeEndian, &loadavg); err != nil {
		return 0, err
	}
	return float64(loadavg.Loads[0]) / float64(loadavg.Scale), nil
}
