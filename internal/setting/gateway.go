package setting

import (
	"regexp"

	"github.com/spf13/pflag"
)

// Gateway is the section that only the gateway reads. Other programs pass over it, so
// that they can share a settings file and an environment with one.
const Gateway = "gateway"

var inGateway = regexp.MustCompile(`(?i)^` + Gateway + `($|[._])`).MatchString

// LoadGateway is [Table.Load] for the section [Gateway] alone.
func (t Table) LoadGateway(flags *pflag.FlagSet) error { return t.load(flags, inGateway) }
