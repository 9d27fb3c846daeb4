package main

import (
	"cmp"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/spillway-go/spillway/cmd/spillway/internal/demo"
	"github.com/spillway-go/spillway/config"
)

func newDemoCommand() *cobra.Command {
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a protected service with built-in traffic, and a rules file to edit",
		Long: `Demo runs a protected service with built-in traffic, and a rules file to edit.

It needs no settings. If they name rules, in files or in etcd, it follows those
instead. Cluster rules count in Redis if there is a URL, or else in this process.
The dashboard is on a free port of loopback, unless --admin names an address.
It logs only if a log setting is given.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if length < 0 {
				return fmt.Errorf("--for %v is negative", length)
			}
			settings, err := config.Load(cmd.Flags())
			if err != nil {
				return err
			}
			settings.Admin.Listen = cmp.Or(settings.Admin.Listen, ":0")
			// A closed pipe or terminal would kill the process and leave the rules file behind, so
			// those signals are caught too.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGPIPE, syscall.SIGHUP)
			defer stop()
			return demo.Run(ctx, cmd.OutOrStdout(), settings, length)
		},
	}
	cmd.Flags().DurationVar(&length, "for", 0, "end after this long, such as 5s (default: at Ctrl-C)")
	cmd.Flags().AddFlagSet(config.Flags())
	return cmd
}
