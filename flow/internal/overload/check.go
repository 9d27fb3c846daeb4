package overload

import (
	"fmt"

	"github.com/spillway-go/spillway/rules"
)

// A Checker tells whether rules can be enforced on this machine. It tries each sensor once.
type Checker struct{ works [signalCount]bool }

// Check returns an error that names a field of the rule which cannot be measured, if any.
func (c *Checker) Check(rule *rules.System) error {
	for i, threshold := range thresholdsOf(rule) {
		if t := &tempers[i]; threshold > 0 && t.sensor != nil && !c.works[i] {
			if _, _, err := t.sensor().Read(0); err != nil {
				return t.unmeasurable(err)
			}
			c.works[i] = true
		}
	}
	return nil
}

func (t *temper) unmeasurable(cause error) error {
	return fmt.Errorf("%s: cannot be measured: %w", t.field, cause)
}
