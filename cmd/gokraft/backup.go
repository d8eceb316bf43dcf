package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

func backupCommand() *cobra.Command {
	cmd := connected(&cobra.Command{Use: "backup FILE", Short: "Save a running cluster's metadata in a new file", Args: takes(1, 1)}, saveBackup)
	cmd.ValidArgsFunction = nil
	return cmd
}

func saveBackup(ctx context.Context, s session) error {
	path := s.args[0]
	if err := createFile(path, func(w io.Writer) error {
		return s.WithControllers(ctx, func(client *controller.Client) error { return client.Backup(ctx, w) })
	}); err != nil {
		return err
	}
	backup, err := readBackup(path)
	if err != nil {
		return err
	}
	report := struct {
		ClusterID  string          `json:"cluster_id"`
		NextOffset metadata.Offset `json:"next_offset"`
		Topics     int             `json:"topic_count"`
	}{backup.ClusterID, backup.Image.NextOffset(), backup.Image.TopicCount()}
	return s.print(report, func(page output.Page) {
		page.Line("Saved cluster %s up to offset %d, with %s, in %s.", report.ClusterID, report.NextOffset-1, output.Count(report.Topics, "topic"), path)
	})
}

func readBackup(path string) (controller.Backup, error) {
	file, err := os.Open(path)
	if err != nil {
		return controller.Backup{}, err
	}
	defer file.Close()
	backup, err := controller.ReadBackup(file)
	if err != nil {
		return backup, fmt.Errorf("%s: %w", path, err)
	}
	return backup, nil
}

// createFile replaces nothing, and gives the file its name only when it is whole. Only its owner may read it.
func createFile(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(fmt.Errorf("%s exists already, or cannot be looked at: name another", path), err)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.tmp")
	if err != nil {
		return err
	}
	if err = errors.Join(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}
