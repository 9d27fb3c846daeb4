package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spillway-go/spillway/rules/sentinel"
)

func newImportCommand() *cobra.Command {
	var dialect, kind string
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Convert Sentinel's JSON rules to a rule document",
		Long: `Import reads the JSON rules of Java Sentinel or sentinel-golang, and prints them as
one rule document in YAML; - is standard input.

Each file holds one kind of rule. Its dialect and kind are told from its fields,
and where those do not settle it, the message names the flag that does. Give
gateway rules together with their API groups.

Wherever Spillway will decide otherwise than Sentinel, a note on standard error
says so. If a rule cannot be expressed, or is invalid for Sentinel, import prints
every error and no rules, and exits with status 1.`,
		Example: `  spillway import flow.json degrade.json > rules.yaml
  spillway import --from go --kind isolation isolation.json
  spillway import gateway.json api-groups.json`,
		Args: func(_ *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				return errors.New("import needs a file of Sentinel's rules, or - for standard input")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			like := sentinel.Document{Dialect: sentinel.Dialect(strings.ToLower(dialect)), Kind: sentinel.Kind(strings.ToLower(kind))}
			documents, err := readSentinelFiles(cmd.Context(), paths, like, cmd.InOrStdin())
			if err != nil {
				return err
			}
			set, notes, err := sentinel.Read(documents...)
			if err != nil {
				return err
			}
			for _, note := range notes {
				fmt.Fprintln(cmd.ErrOrStderr(), "note:", note)
			}
			return printImported(cmd.OutOrStdout(), set)
		},
	}
	cmd.Flags().StringVar(&dialect, "from", "", "the `DIALECT` of the files: java or go")
	cmd.Flags().StringVar(&kind, "kind", "", "the `KIND` of their rules: flow, isolation, degrade, hotspot, system, authority, gateway or apigroup")
	return cmd
}

// readSentinelFiles returns the files as documents with the dialect and kind of like.
func readSentinelFiles(ctx context.Context, paths []string, like sentinel.Document, stdin io.Reader) ([]sentinel.Document, error) {
	var (
		documents []sentinel.Document
		faults    []error
	)
	for _, path := range paths {
		data, err := readInterruptibly(ctx, path, stdin)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		like.Name = documentName(path)
		like.Data = data
		documents = append(documents, like)
		faults = append(faults, err)
	}
	return documents, errors.Join(faults...)
}
