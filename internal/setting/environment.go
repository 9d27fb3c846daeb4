package setting

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	variablePrefix = "SPILLWAY_"
	fileVariable   = variablePrefix + "CONFIG"
)

// serviceLink matches what Kubernetes puts in every pod's environment for a Service
// named spillway or spillway-something. A bare _PORT is told from a mistake by its value.
var serviceLink = regexp.MustCompile(`^` + variablePrefix + `(\w+_)?(` +
	`SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?=|PORT=(tcp|udp|sctp)://)`)

// checkEnvironment refuses the variables that have our prefix but set nothing, which
// viper would pass over.
func (t Table) checkEnvironment(ours func(name string) bool) error {
	known := []string{strings.TrimPrefix(fileVariable, variablePrefix)}
	for _, s := range t {
		known = append(known, strings.TrimPrefix(s.Variable(), variablePrefix))
	}
	var faults []error
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		variable, _, _ := strings.Cut(pair, "=")
		name, prefixed := strings.CutPrefix(variable, variablePrefix)
		if prefixed && ours(name) && !slices.Contains(known, name) && !serviceLink.MatchString(pair) {
			faults = append(faults, unknown(variablePrefix, name, known))
		}
	}
	return errors.Join(faults...)
}
