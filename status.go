package spillway

import (
	"time"

	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/rules"
	"github.com/spillway-go/spillway/stat"
)

// OtherResources is the name under which [Guard.Stats] counts the resources for
// which there was no room. See [WithMaxResources].
const OtherResources = "(other)"

// Stats returns a resource's statistics, which are zero if it has none of its own.
func (g *Guard) Stats(resource string) stat.Snapshot {
	chain := g.resources.Find(resource)
	if chain == nil {
		if resource != OtherResources {
			return stat.Snapshot{}
		}
		chain = g.resources.Shared()
	}
	return chain.Stats().Snapshot(g.now())
}

// A RuleStatus describes a rule in force.
type RuleStatus struct {
	// Name is the rule's name, given or derived, and unique in the Guard.
	Name string
	// Resource is the resource that the rule applies to.
	Resource string
	// Source and Document say where it came from.
	Source, Document string

	// Flow or Degrade is a copy of the rule, with its defaults filled in. The
	// other is nil.
	Flow    *rules.Flow
	Degrade *rules.Degrade

	// Used is the number of permits that count against a flow rule's limit.
	Used float64
	// State is the state of a degrade rule's breaker.
	State degrade.State
	// Blocked counts the calls that the rule has blocked, across reloads.
	Blocked int64
}

// Rules returns the rules in force, by resource and then in the order that a
// call meets them.
func (g *Guard) Rules() []RuleStatus {
	g.mu.Lock()
	defer g.mu.Unlock()

	active, now := g.book.Active(), g.now()
	list := make([]RuleStatus, len(active))
	for i, a := range active {
		list[i] = RuleStatus{
			Name: a.Name, Resource: a.Resource, Source: a.Source, Document: a.Document,
			Used: a.Used(now), State: a.State(), Blocked: a.Blocked(),
		}
		if a.Flow != nil {
			list[i].Flow = new(*a.Flow)
		} else {
			list[i].Degrade = new(*a.Degrade)
		}
	}
	return list
}

// A SourceStatus describes a source of rules.
type SourceStatus struct {
	// Name is the source's name, or "Load" for the rules given to [Guard.Load].
	Name string
	// Version identifies the rules in force: a hash of the source's documents, or
	// the number of the Load.
	Version string
	// Applied is when that version was put in force.
	Applied time.Time
	// Err is why the source's newest content is not in force, or nil if it is.
	Err error
}

// Sources returns the status of each source that is watched, and of
// [Guard.Load] once it has been called, in the order that they were first used.
func (g *Guard) Sources() []SourceStatus {
	g.mu.Lock()
	defer g.mu.Unlock()

	list := make([]SourceStatus, len(g.feeds))
	for i, f := range g.feeds {
		list[i] = f.status
	}
	return list
}
