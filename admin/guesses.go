package admin

import (
	"context"
	"net/http"
	"sync"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/transport/adapter"
	"github.com/spillway-go/spillway/rules"
)

// guessRules limit wrong tokens.
//
// The ceiling stops a guesser who has many addresses, but reaching it locks out other clients too.
// To keep those few, each group of clients has its own ceiling (see [guessLimiter.keyOf]), and half
// of it is reserved for the clients that have sent no wrong token in the last minute.
const guessRules = `
flow:
  - {name: client, resource: guess, rate: 10/min, per: [ip, behind], max_keys: 10000}
  - {name: ceiling, resource: guess, rate: 200/min, per: group, reserve: 50%}
  - {name: log, resource: warning, rate: 1/min}
`

// A guessLimiter decides whether a token may be checked at all.
type guessLimiter struct {
	// guard is private, so that the program's rules, statistics and events stay its own. It
	// has no source and no system rule, and so no goroutine to stop.
	guard  *spillway.Guard
	logger *zap.Logger

	// mu is held while a token is checked. A right token holds a permit for that long, and
	// many at once would otherwise use up their client's allowance.
	mu sync.Mutex
	// The clients that have sent a right token. The sets are apart so that the holder of the
	// view token cannot push out, or lock out, those who edit.
	editors, viewers clientSet
}

func newGuessLimiter(logger *zap.Logger) *guessLimiter {
	guard := spillway.New(spillway.WithLogger(zap.NewNop()))
	set, err := rules.Parse([]byte(guessRules))
	if err == nil {
		err = guard.Load(set)
	}
	if err != nil {
		panic("admin: the built-in rules are not valid: " + err.Error())
	}
	return &guessLimiter{guard: guard, logger: logger}
}

// try returns the role that check finds for a client's token, and counts the token if it is
// wrong. For a client that is over the limit it does not call check, so that neither the
// answer nor its timing can tell a right guess from a wrong one.
func (l *guessLimiter) try(c client, check func() (who role, right bool)) (role, error) {
	l.mu.Lock()
	defer l.mu.Unlock()

	key := l.keyOf(c)
	if usage, err := l.guard.Usage("client", "guess", key...); err == nil && usage.Used == 0 {
		key = append(key, entry.Priority(entry.High))
	}
	e, err := l.guard.Entry(context.Background(), "guess", key...)
	if err != nil {
		l.warn(c)
		p := refuse(http.StatusTooManyRequests, "too many wrong tokens have been sent, so this one was not checked; try again in a minute")
		_, p.retryAfter = adapter.RefusalOf(err)
		return viewer, p
	}
	defer e.Exit()

	who, right := check()
	if !right {
		return viewer, refuse(http.StatusUnauthorized, "the token is wrong")
	}
	e.Settle(0)
	if who == editor {
		l.editors.add(c)
	} else {
		l.viewers.add(c)
	}
	return who, nil
}

// keyOf returns the attributes by which a client's wrong tokens are counted.
//
// All strangers behind one address share its allowance, since they could forge whatever else
// tells them apart. A client that has sent a right token counts by its claimed address too,
// which keeps a stranger behind the same proxy from locking it out.
func (l *guessLimiter) keyOf(c client) []entry.Option {
	group, behind := "strangers", ""
	switch {
	case c.local:
		group, behind = "local", "local" // apart from the clients of a proxy on this machine
	case l.editors.has(c):
		group = "editors"
	case l.viewers.has(c):
		group = "viewers"
	}
	if group != "strangers" && c.claimed.IsValid() {
		behind = c.claimed.String()
	}
	return []entry.Option{entry.Attr("group", group), entry.Attr("ip", c.address.String()), entry.Attr("behind", behind)}
}

// warn logs that a client is being refused, unless that has been logged lately.
func (l *guessLimiter) warn(c client) {
	e, err := l.guard.Entry(context.Background(), "warning")
	if err != nil {
		return
	}
	defer e.Exit()
	l.logger.Warn("too many wrong tokens", zap.Stringer("client", c.address))
}
