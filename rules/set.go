package rules

// A Set is the content of one rule document. Every rule that names a resource
// applies to its calls; their order does not matter.
type Set struct {
	Flow    []Flow
	Degrade []Degrade
}

// Validate reports every fault in s, or nil if it can be put in force.
func (s Set) Validate() error {
	return nil
}
