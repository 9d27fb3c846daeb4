// Package admin serves a Guard's dashboard, and the JSON API behind it.
//
// [Handler] goes into a server of the program's own, under any prefix, and [Listen]
// starts one for the purpose. Either is read-only, and hides the attribute values
// written in rules, unless it has a token and the request bears it.
package admin

import (
	"net/http"
	"os"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/spillway-go/spillway"
)

// An Option configures a [Handler] or a [Server].
type Option func(*settings)

type settings struct {
	token      string
	publicView bool
	logger     *zap.Logger
	metrics    http.Handler
}

// WithToken lets the requests that have "Authorization: Bearer TOKEN" read and edit
// rule documents, and reset keys and breakers. Other requests get only the page that asks
// for the token, unless [WithPublicView] applies.
//
// White space around the token is dropped, and an empty token is none.
func WithToken(token string) Option {
	return func(s *settings) { s.token = strings.TrimSpace(token) }
}

// WithPublicView shows the requests that lack the token what they would see if there were
// none. [Listen] does so by itself on a loopback address.
func WithPublicView() Option {
	return func(s *settings) { s.publicView = true }
}

// WithLogger sets where changes are logged, as warnings. Without it they go to standard
// error.
func WithLogger(logger *zap.Logger) Option {
	return func(s *settings) { s.logger = logger }
}

// WithMetrics serves a handler at "metrics", beside the page, to those who may see the
// dashboard.
func WithMetrics(metrics http.Handler) Option {
	return func(s *settings) { s.metrics = metrics }
}

func newSettings(opts []Option) settings {
	var s settings
	for _, opt := range opts {
		opt(&s)
	}
	if s.logger == nil {
		encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
		s.logger = zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), zap.WarnLevel))
	}
	s.logger = s.logger.Named("spillway.admin")
	return s
}

// Handler returns the dashboard and its API. It need not be told where it is mounted, and
// works with or without [http.StripPrefix]:
//
//	mux.Handle("/debug/spillway/", admin.Handler(guard))
//
// It starts no goroutine, and does no work while nobody looks.
func Handler(guard *spillway.Guard, opts ...Option) http.Handler {
	return protect(anywhere(routes(guard, newSettings(opts))))
}
