package machine

import (
	"testing"
	"time"
)

func TestThisMachine(t *testing.T) {
	if share, ok, err := Memory().Read(0); !ok || err != nil || share <= 0 || share > 1 {
		t.Errorf("memory is %v, %v, %v", share, ok, err)
	}

	cpu := CPU()
	readsNothing(t, cpu, 0)
	start, err := processTime()
	for used := start; err == nil && used-start < 50*time.Millisecond; {
		used, err = processTime()
	}
	if share, ok, err := cpu.Read(time.Second); !ok || err != nil || share <= 0 {
		t.Errorf("after some work, CPU is %v, %v, %v", share, ok, err)
	}
}

func BenchmarkRead(b *testing.B) {
	for name, s := range map[string]Sensor{"cpu": CPU(), "memory": Memory(), "load": Load(), "scheduler_delay": SchedulerDelay()} {
		b.Run(name, func(b *testing.B) {
			for now := time.Duration(0); b.Loop(); now += time.Second {
				if _, _, err := s.Read(now); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
