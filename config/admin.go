package config

import (
	"fmt"

	"go.uber.org/zap"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillprom"
	"github.com/spillway-go/spillway/admin"
	"github.com/spillway-go/spillway/internal/setting"
)

// Admin says where the dashboard and /metrics are served. With no address, they are not.
type Admin struct {
	// Listen is as for [admin.Listen].
	Listen string
	// Token allows editing, and an address other than loopback.
	Token Secret
}

func (a *Admin) table() setting.Table {
	return setting.Table{
		{Key: "admin.listen", FlagName: "admin", Value: setting.Text(&a.Listen), Usage: "`ADDRESS` of the dashboard and /metrics, as host:port; with no host it is on loopback"},
		{Key: "admin.token", Value: a.Token.value(), Usage: "the token that allows editing, and an address other than loopback", NoFlag: true},
	}
}

func (a Admin) open(guard *spillway.Guard, logger *zap.Logger) (*admin.Server, error) {
	server, err := admin.Listen(a.Listen, guard,
		admin.WithToken(a.Token.Reveal()), admin.WithLogger(logger), admin.WithMetrics(spillprom.Handler(guard)))
	if err != nil {
		return nil, fmt.Errorf("admin.listen or admin.token (SPILLWAY_ADMIN_TOKEN): %w", err)
	}
	return server, nil
}
