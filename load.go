package spillway

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spillway-go/spillway/datasource"
	"github.com/spillway-go/spillway/internal/engine/rulebook"
	"github.com/spillway-go/spillway/internal/engine/versions"
	"github.com/spillway-go/spillway/rules"
)

// loadSource is the source and document of the rules given to Load.
const loadSource = "Load"

// Load replaces the rules given by the last Load, as one step. It keeps a copy,
// and does not touch the rules of watched sources. If any rule is unusable, Load
// changes nothing and says why.
//
// Used permits, calls in flight, waiters and open breakers carry over to the new version
// of each rule.
func (g *Guard) Load(set rules.Set) error {
	f := g.loaded
	document := &versions.Document{Name: loadSource, Err: set.Validate()}
	if document.Err == nil {
		g.mu.Lock()
		last := f.enforced
		g.mu.Unlock()
		document.Rules, document.Err = g.book.Read(loadSource, loadSource, set, rulesOf(last...))
	}

	g.mu.Lock()
	loads, _ := strconv.Atoi(f.status.Version)
	document.Version = strconv.Itoa(loads + 1)
	f.failure = g.ledger.OfferWhole(&f.account, []*versions.Document{document})
	f.status.Err = nil // each refused Load is news, even for the same reason
	err, events := f.failure, g.enforce(f)
	g.mu.Unlock()

	g.reporter.report(events...)
	return err
}

// rulesOf returns the rules of a source's only document, if it has one.
func rulesOf(documents ...*versions.Document) []*rulebook.Rule {
	if len(documents) != 1 || documents[0] == nil {
		return nil
	}
	return documents[0].Rules
}

// A feed is the Guard's record of one source. The Guard's lock protects it.
type feed struct {
	name    string
	account versions.Account
	failure error // the trouble with the source as a whole, if any

	editable map[string]datasource.Document // without their data

	enforced []*versions.Document // what the status describes
	status   SourceStatus
	notes    map[string][]string // of those documents, by name
}

// enforce puts the ledger's rules in force after news from one feed, and returns
// the events to report once the lock is released.
func (g *Guard) enforce(from *feed) (events []Event) {
	if !slices.Contains(g.feeds, from) {
		g.feeds = append(g.feeds, from)
	}
	var diff rulebook.Diff
	if slices.ContainsFunc(g.feeds, (*feed).outdated) {
		diff = g.book.Replace(g.ledger.Rules())
	}

	events = from.refresh(events, diff)
	for _, f := range g.feeds {
		if f != from { // a name that one of its documents waited for may have come free
			events = f.refresh(events, rulebook.Diff{})
		}
	}
	for _, a := range diff.Restarted {
		events = append(events, Event{Kind: RuleRestarted, Source: a.Source, Resource: a.Resource(), Rule: a.Name})
	}
	for _, a := range diff.Rekeyed {
		const notes = "only for the keys whose override has changed how they are counted"
		events = append(events, Event{Kind: RuleRestarted, Source: a.Source, Resource: a.Resource(), Rule: a.Name, Notes: notes})
	}
	return events
}

func (f *feed) outdated() bool { return !slices.Equal(f.enforced, f.account.InForce()) }

// refresh brings the feed's status up to date, and appends what has changed.
func (f *feed) refresh(events []Event, diff rulebook.Diff) []Event {
	before, err := f.status.Err, cmp.Or(f.failure, f.account.Err())
	f.status.Name, f.status.Err = f.name, err

	if recovered := before != nil && err == nil; recovered || f.outdated() {
		f.enforced = f.account.InForce()
		f.status.Version, f.status.Applied = versionOf(f.enforced), time.Now()
		events = append(events, Event{
			Kind: RulesApplied, Source: f.name, Version: f.status.Version,
			Added: diff.Added, Changed: diff.Changed, Removed: diff.Removed,
		})
		events = f.refreshNotes(events)
	}
	if err != nil && (before == nil || before.Error() != err.Error()) {
		events = append(events, Event{Kind: RulesRefused, Source: f.name, Err: err})
	}
	return events
}

// refreshNotes appends an event for each document whose notes are news.
func (f *feed) refreshNotes(events []Event) []Event {
	before := f.notes
	f.notes = make(map[string][]string)
	for _, d := range f.enforced {
		if f.notes[d.Name] = d.Notes; len(d.Notes) > 0 && !slices.Equal(d.Notes, before[d.Name]) {
			events = append(events, Event{Kind: RulesApproximated, Source: f.name, Notes: strings.Join(d.Notes, "\n")})
		}
	}
	return events
}

func versionOf(documents []*versions.Document) string {
	if len(documents) == 1 {
		return documents[0].Version
	}
	var all []byte
	for _, d := range documents {
		all = append(all, d.Version...)
	}
	return digest(all)
}

// digest returns the start of data's SHA-256, so that operators can compare a
// version with the output of sha256sum.
func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
