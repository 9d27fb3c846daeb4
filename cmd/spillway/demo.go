package main

import (
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/spillway-go/spillway/internal/demo"
)

func newDemoCommand() *cobra.Command {
	var length time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a protected service with built-in traffic, and a rules file to edit",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if length < 0 {
				return fmt.Errorf("--for %v is negative", length)
			}
			// Ending at a closed pipe or terminal, not dying of it, removes the rules file.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGPIPE, syscall.SIGHUP)
			defer stop()
			return demo.Run(ctx, cmd.OutOrStdout(), length)
		},
	}
	cmd.Flags().DurationVar(&length, "for", 0, "end after this long, such as 5s (default: at Ctrl-C)")
	return cmd
}
