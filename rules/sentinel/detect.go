package sentinel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
)

// checkChoice returns why no form has this dialect and kind, either of which may be empty.
func checkChoice(dialect Dialect, kind Kind) error {
	switch {
	case len(narrow(forms, dialect, "")) == 0:
		return fmt.Errorf("unknown dialect %s; use java or go", doctree.Quote(string(dialect)))
	case len(narrow(forms, "", kind)) == 0:
		return fmt.Errorf("unknown kind %s; use %s", doctree.Quote(string(kind)), orList(kindsOf(forms)))
	case len(narrow(forms, dialect, kind)) == 0:
		return fmt.Errorf("%s has no %s rules; its kinds are %s", dialect.title(), kind, strings.Join(kindsOf(narrow(forms, dialect, "")), ", "))
	}
	return nil
}

// narrow returns the forms in list that have a dialect and a kind. An empty one is any.
func narrow(list []*form, dialect Dialect, kind Kind) []*form {
	return slices.DeleteFunc(slices.Clone(list), func(f *form) bool {
		return dialect != "" && f.dialect != dialect || kind != "" && f.kind != kind
	})
}

func kindsOf(list []*form) (kinds []string) {
	for _, f := range list {
		kinds = append(kinds, string(f.kind))
	}
	return slices.Compact(kinds)
}

// detectForm returns the form of a document's rules. What the caller names is believed: if the
// fields contradict it, each rule says so as it is read.
func detectForm(records []*record, dialect Dialect, kind Kind) (*form, error) {
	p := make(fieldSet)
	for _, r := range records {
		for _, f := range r.fields {
			p[f.name] = true
		}
		p["rule"] = p["rule"] || r.isNested
	}
	readings := p.readings()
	fitting := narrow(readings, dialect, kind)
	switch {
	case kind == Gateway && slices.Equal(readings, []*form{javaAPIGroup}):
		return javaAPIGroup, nil
	case len(fitting) > 0:
	case kind == "":
		return nil, fmt.Errorf("the fields are those of %s, not of %s's; correct --from, or leave it out", readings[0], dialect.title())
	default:
		fitting = narrow(forms, dialect, kind)
		if len(fitting) > 1 {
			fitting = narrow(fitting, readings[0].dialect, "")
		}
	}
	switch {
	case len(fitting) == 1:
		return fitting[0], nil
	case kind != "":
		return nil, fmt.Errorf("the fields fit the %s rules of both dialects; say which with --from java or --from go", kind)
	}
	return nil, fmt.Errorf("the fields fit several kinds of rule; say which with --kind %s", orList(kindsOf(fitting)))
}

// A fieldSet has the fields of all the rules of a document together, since a single rule may
// leave out the fields that would identify its form.
type fieldSet map[string]bool

func (p fieldSet) hasAny(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return p[name] })
}

// readings returns the forms that the fields can be, the likeliest first. The order of
// the tests matters: later ones look for fields that earlier forms have too.
func (p fieldSet) readings() []*form {
	switch {
	case p.hasAny(javaAPIGroup.marks...):
		return []*form{javaAPIGroup}
	case p.hasAny(javaSystem.marks...):
		return []*form{javaSystem}
	case p.hasAny(goSystem.marks...), p["metricType"] && !p.hasAny("resource", "threshold", "count"):
		return []*form{goSystem}
	case p.hasAny(javaHotspot.marks...):
		return []*form{javaHotspot}
	case p.hasAny(javaGateway.marks...):
		return []*form{javaGateway}
	case p.hasAny(javaDegrade.marks...):
		return []*form{javaDegrade}
	case p["count"] && p.hasAny("metricType", "relationStrategy", "tokenCalculateStrategy"):
		return []*form{oldGoFlow}
	case p.hasAny(javaFlow.marks...):
		return p.unlessAny([]*form{javaFlow, javaGateway}, "limitApp", "strategy", "regex", "refResource", "warmUpPeriodSec", "maxQueueingTimeMs", "clusterMode", "clusterConfig")
	case p.hasAny(goDegrade.marks...):
		return []*form{goDegrade}
	case p.hasAny(goHotspot.marks...):
		return []*form{goHotspot}
	case p.hasAny(goFlow.marks...):
		return []*form{goFlow}
	case p["threshold"] && p["metricType"]:
		return []*form{goIsolation, goHotspot}
	case p["threshold"] && p.hasAny("statIntervalMs", "minRequestAmount"):
		return []*form{goDegrade}
	case p["threshold"] && p.hasAny("controlBehavior", "refResource", "maxQueueingTimeMs", "warmUpPeriodSec"):
		return p.unlessAny([]*form{goFlow, goHotspot}, "refResource", "warmUpPeriodSec")
	case p["threshold"]:
		return []*form{goFlow, goIsolation, goHotspot}
	case p["limitApp"] && p["rule"]: // the dashboard never nests a flow rule
		return []*form{javaAuthority}
	case p["limitApp"]:
		return p.unlessAny([]*form{javaFlow, javaAuthority}, "controlBehavior", "refResource", "warmUpPeriodSec", "maxQueueingTimeMs", "clusterMode", "clusterConfig")
	}
	return forms
}

// unlessAny returns all the readings, or only the first if one of some fields settles it.
func (p fieldSet) unlessAny(readings []*form, settling ...string) []*form {
	if p.hasAny(settling...) {
		return readings[:1]
	}
	return readings
}
