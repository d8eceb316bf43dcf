package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
)

const afterRecovery = "This node is now the only voter. Start it, and add the others with empty directories."

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "restore FILE BACKUP", Short: "Start a new quorum from a backup, in the empty directory that a server.properties names", Args: takes(2, 2)}
	load := controllerFileFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := load(args[0])
		if err != nil {
			return err
		}
		var backup controller.Backup
		err = output.Meanwhile(cmd.ErrOrStderr(), "reading the backup", func() (err error) {
			backup, err = readBackup(args[1])
			return err
		})
		if err != nil {
			return err
		}
		if config.ClusterID == "" {
			config.ClusterID = backup.ClusterID
		}
		var recovery controller.Recovery
		doing := fmt.Sprintf("writing %d partitions to %s", backup.Image.PartitionCount(), config.Dir)
		err = output.Meanwhile(cmd.ErrOrStderr(), doing, func() (err error) {
			recovery, err = controller.Restore(config, backup)
			return err
		})
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "%v\n%s\n", recovery, afterRecovery)
		}
		return err
	}
	return cmd
}

func recoverCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "recover FILE", Short: "Start a new quorum from one stopped survivor, when a majority is lost for good", Args: takes(1, 1)}
	load := controllerFileFlags(cmd)
	sure := cmd.Flags().Bool("yes", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := load(args[0])
		if err != nil {
			return err
		}
		if config.ClusterID == "" {
			return fmt.Errorf("%s holds no controller's state: name a survivor's file, or use `gokraft restore`", config.Dir)
		}
		out := cmd.OutOrStdout()
		recovery, err := controller.Recover(config, func(plan controller.Recovery) bool {
			fmt.Fprintf(out, "%v\nNo other controller of the old quorum may be running, or ever start again with its old directory.\n", plan)
			return *sure || askToGoOn(cmd)
		})
		if err == nil {
			fmt.Fprintf(out, "The old files are kept in %s.\n%s\n", output.Escape(recovery.Kept), afterRecovery)
		}
		return err
	}
	return cmd
}

func askToGoOn(cmd *cobra.Command) bool {
	fmt.Fprint(cmd.OutOrStdout(), "Type yes to go on: ")
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n') // A failure to read the answer counts as a no.
	return strings.EqualFold(strings.TrimSpace(answer), "yes")
}

func controllerFileFlags(cmd *cobra.Command) func(path string) (controller.Config, error) {
	load := serverFileFlags(cmd)
	return func(path string) (controller.Config, error) {
		server, err := load(path)
		if err == nil && server.Controller == nil {
			err = errors.New(path + " is a broker's: name a controller's file")
		}
		if err != nil {
			return controller.Config{}, err
		}
		return *server.Controller, nil
	}
}
