package spillsentinel

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/alibaba/sentinel-golang/core/base"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
)

// mostDisagreements bounds the resources that are listed by name.
const mostDisagreements = 1000

// A Comparison counts the calls that have ended in shadow mode, by who blocked them.
//
// Two limits that admit the same number of calls seldom pick the same ones. So under
// overload GuardOnly and SentinelOnly both grow, and it is their difference that tells how
// many more calls the Guard would block.
type Comparison struct {
	// Neither and Both count the calls on which the two agree.
	Neither, Both int64
	// GuardOnly counts those that ran, but that the Guard would have blocked.
	GuardOnly int64
	// SentinelOnly counts those that were blocked, but that the Guard would have admitted.
	SentinelOnly int64
	// Disagreements has the last two counts by resource, the greatest first. Past 1,000
	// resources, and for names over 256 bytes, they go under [spillway.OtherResources].
	Disagreements []Disagreement
}

// A Disagreement counts the calls to one resource that only one side blocked.
type Disagreement struct {
	Resource string
	// GuardOnly and SentinelOnly are as in [Comparison].
	GuardOnly, SentinelOnly int64
	// GuardRule names the rule behind the last call that only the Guard blocked.
	GuardRule string
	// SentinelBlock is the type of the last block that was only Sentinel's.
	SentinelBlock base.BlockType
}

// Comparison returns the counts since [Install]. They are zero without [WithShadow].
func (in *Installation) Comparison() Comparison {
	t := &in.tally
	c := Comparison{Neither: t.neither.Load(), Both: t.both.Load()}
	t.mu.Lock()
	for _, d := range t.byResource {
		c.GuardOnly += d.GuardOnly
		c.SentinelOnly += d.SentinelOnly
		c.Disagreements = append(c.Disagreements, *d)
	}
	t.mu.Unlock()
	slices.SortFunc(c.Disagreements, func(a, b Disagreement) int {
		return cmp.Or(cmp.Compare(b.GuardOnly+b.SentinelOnly, a.GuardOnly+a.SentinelOnly), strings.Compare(a.Resource, b.Resource))
	})
	return c
}

type tally struct {
	neither, both atomic.Int64

	mu         sync.Mutex
	byResource map[string]*Disagreement
}

// count compares Sentinel's verdict on a call with the Guard's refusal, which may be nil.
func (t *tally) count(ctx *base.EntryContext, refusal *entry.BlockError) {
	switch bySentinel, byGuard := ctx.IsBlocked(), refusal != nil; {
	case !bySentinel && !byGuard:
		t.neither.Add(1)
	case bySentinel && byGuard:
		t.both.Add(1)
	default:
		t.mu.Lock()
		defer t.mu.Unlock()
		d := t.of(ctx.Resource.Name())
		if byGuard {
			d.GuardOnly++
			d.GuardRule = refusal.Rule
		} else {
			d.SentinelOnly++
			d.SentinelBlock = ctx.RuleCheckResult.BlockError().BlockType()
		}
	}
}

func (t *tally) of(resource string) *Disagreement {
	if t.byResource[resource] == nil && (len(t.byResource) >= mostDisagreements || len(resource) > chain.MaxName) {
		resource = spillway.OtherResources
	}
	d := t.byResource[resource]
	if d == nil {
		if t.byResource == nil {
			t.byResource = make(map[string]*Disagreement)
		}
		d = &Disagreement{Resource: strings.Clone(resource)}
		t.byResource[d.Resource] = d
	}
	return d
}
