package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
)

func versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version of this program", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		build := struct {
			Version string `json:"version"`
			Go      string `json:"go"`
		}{"(devel)", runtime.Version()}
		if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
			build.Version = info.Main.Version
		}
		if *asJSON {
			return output.JSON(cmd.OutOrStdout(), build)
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "gokraft", build.Version, build.Go)
		return err
	}
	return cmd
}
