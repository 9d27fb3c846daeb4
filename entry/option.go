package entry

// An Option describes a call. It is a plain value, so passing one allocates
// nothing. The zero Option changes nothing.
type Option struct {
	kind   optionKind
	number int
}

type optionKind uint8

const optionWeight optionKind = iota + 1

// Weight sets how many permits the call takes from each flow rule. The default
// is 1. A call of weight 0 takes none and no flow rule holds it back. A negative
// weight is an error.
func Weight(n int) Option { return Option{kind: optionWeight, number: n} }

func weightOf(opts []Option) int {
	weight := 1
	for _, o := range opts {
		if o.kind == optionWeight {
			weight = o.number
		}
	}
	return weight
}
