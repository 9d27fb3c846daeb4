// Package versions decides which version of each rule document is in force: the
// newest that is good, and whose rule names no other document uses.
package versions

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spillway-go/spillway/internal/engine/rulebook"
)

// A Document is one version of a rule document. It is never modified.
type Document struct {
	Name, Version string
	// Basis and Notes are as its source gave them.
	Basis string
	Notes []string
	// Rules are the document's rules, unless Err says why it has none.
	Rules []*rulebook.Rule
	Err   error
}

// An Account is the ledger's record of one source.
type Account struct {
	offered []*Document
	inForce map[string]*Document
	refused map[string]error
}

// InForce returns the versions in force, in the order that they were offered.
func (a *Account) InForce() []*Document {
	var list []*Document
	for _, d := range a.offered {
		if kept := a.inForce[d.Name]; kept != nil {
			list = append(list, kept)
		}
	}
	return list
}

// Offered returns the newest version of each document. It must not be modified.
func (a *Account) Offered() []*Document { return a.offered }

// Standing returns the version of a document that is in force, if any, and why its newest
// is not.
func (a *Account) Standing(document string) (version string, refusal error) {
	if d := a.inForce[document]; d != nil {
		version = d.Version
	}
	return version, a.refused[document]
}

// Refused maps each document whose newest version is not in force to the reason.
func (a *Account) Refused() map[string]error { return maps.Clone(a.refused) }

// Err returns all those reasons as one error, or nil.
func (a *Account) Err() error {
	var errs []error
	for _, d := range a.offered {
		errs = append(errs, a.refused[d.Name])
	}
	return errors.Join(errs...)
}

// A Ledger holds the accounts of one Guard. The zero Ledger is empty. It is not
// safe for concurrent use.
type Ledger struct {
	accounts []*Account
}

// Offer replaces an account's documents. A bad one keeps its last good version.
//
// Other accounts may change too: a document that was refused for a repeated
// name is taken as soon as the name is free.
func (l *Ledger) Offer(a *Account, documents []*Document) {
	if !slices.Contains(l.accounts, a) {
		l.accounts = append(l.accounts, a)
	}
	a.offered = documents
	l.settle()
}

// OfferWhole is like Offer, but if any of the documents is refused it changes
// nothing and returns the reasons.
func (l *Ledger) OfferWhole(a *Account, documents []*Document) error {
	accounts, saved := l.accounts, make([]Account, len(l.accounts))
	for i, account := range accounts {
		saved[i] = *account
	}
	l.Offer(a, documents)
	err := a.Err()
	if err != nil {
		*a = Account{}
		l.accounts = accounts
		for i, account := range accounts {
			*account = saved[i]
		}
	}
	return err
}

// Try returns why a new version of one of an account's documents would be refused, or nil.
// It changes nothing.
func (l *Ledger) Try(a *Account, version *Document) error {
	var trial Ledger
	tried := *a
	tried.offered = slices.DeleteFunc(slices.Clone(a.offered), func(d *Document) bool { return d.Name == version.Name })
	tried.offered = append(tried.offered, version)
	for _, account := range l.accounts {
		if account == a {
			trial.accounts = append(trial.accounts, &tried)
		} else {
			trial.accounts = append(trial.accounts, new(*account))
		}
	}
	trial.settle()
	return tried.refused[version.Name]
}

// Rules returns every rule in force.
func (l *Ledger) Rules() []*rulebook.Rule {
	var all []*rulebook.Rule
	for _, a := range l.accounts {
		for _, d := range a.InForce() {
			all = append(all, d.Rules...)
		}
	}
	return all
}

// A bid is the choice between the version of a document that is in force, if
// any, and the one on offer.
type bid struct {
	account      *Account
	held, wanted *Document
	refusal      error
}

func (b *bid) open() bool { return b.refusal == nil && b.wanted != b.held }

// settle decides anew which version of each document is in force.
func (l *Ledger) settle() {
	var bids []*bid
	for _, a := range l.accounts {
		for _, d := range a.offered {
			bids = append(bids, &bid{account: a, held: a.inForce[d.Name], wanted: d, refusal: d.Err})
		}
		a.inForce, a.refused = make(map[string]*Document), make(map[string]error)
	}
	// A refused document keeps its old names, which may cost another its bid.
	for again := true; again; {
		again = refuseRepeatedNames(bids)
	}
	for _, b := range bids {
		if b.refusal == nil {
			b.account.inForce[b.wanted.Name] = b.wanted
		} else {
			b.account.inForce[b.wanted.Name], b.account.refused[b.wanted.Name] = b.held, b.refusal
		}
	}
}

// refuseRepeatedNames refuses the bids that need a name which belongs to another
// document, and reports whether there were any. A name belongs to the document
// that has it and still wants it, or else to the first that asks.
func refuseRepeatedNames(bids []*bid) (refused bool) {
	owners := make(map[string]*bid)
	for _, b := range bids {
		var wanted map[string]bool
		if b.open() {
			wanted = b.wanted.names()
		}
		for name := range b.held.names() {
			if !b.open() || wanted[name] {
				owners[name] = b
			}
		}
	}
	for _, b := range bids {
		if !b.open() {
			continue
		}
		if b.refusal = b.clash(owners); b.refusal != nil {
			refused = true
			continue
		}
		for name := range b.wanted.names() {
			owners[name] = b
		}
	}
	return refused
}

func (b *bid) clash(owners map[string]*bid) error {
	for _, r := range b.wanted.Rules {
		if owner := owners[r.Common.Name]; owner != nil && owner != b {
			return fmt.Errorf("%s: rule %q: name: a rule in %s has this name too; rename one of them",
				b.wanted.Name, r.Common.Name, owner.wanted.Name)
		}
	}
	return nil
}

// names returns the names written in the rules of d, which may be nil.
func (d *Document) names() map[string]bool {
	names := make(map[string]bool)
	if d != nil {
		for _, r := range d.Rules {
			if r.Common.Name != "" {
				names[r.Common.Name] = true
			}
		}
	}
	return names
}
