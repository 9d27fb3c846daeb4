package overload

import (
	"fmt"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/rig"
	sim "github.com/spillway-go/spillway/internal/testkit/servicesim"
)

func TestAutoSeesAQueueThatSomeCallsGoPast(t *testing.T) {
	for _, cached := range []float64{0.5, 0.9} {
		service := sim.Service{Shape: sim.Uniform, Cached: cached}
		rig.Bubble(t, fmt.Sprint(cached, " cached, from the start"), func(t *testing.T) {
			service := service
			service.Timeout = 1500 * time.Millisecond
			copes(t, lastOf(service.Run(newDoor(t, ""), 1, typical(15, 2), typical(10, 2))))
		})
		rig.Bubble(t, fmt.Sprint(cached, " cached, between times of good health"), func(t *testing.T) {
			results := service.Run(newDoor(t, ""), 1, typical(10, 0.7), typical(15, 2), typical(10, 2), typical(15, 0.7), typical(10, 0.7))
			copes(t, results[2])
			leftAlone(t, results[0], results[4])
		})
		rig.Bubble(t, fmt.Sprint(cached, " cached, and not one in a service that is three times slower"), func(t *testing.T) {
			slower := sim.Offer(20, 20, 300*time.Millisecond, 0.75)
			leftAlone(t, service.Run(newDoor(t, ""), 1, typical(10, 0.25), slower)...)
		})
	}
}
