// Package gokraft builds the gokraft command from this checkout, and runs controllers with it.
package gokraft

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

// Program is the path of the built command.
type Program string

// Build puts the command into a directory. It must be called from within this module.
func Build(ctx context.Context, dir string) (Program, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/gokraft/gokraft").Output()
	if err != nil {
		return "", fmt.Errorf("looking for the checkout: %w", err)
	}
	path := filepath.Join(dir, "gokraft")
	build := exec.CommandContext(ctx, "go", "build", "-C", strings.TrimSpace(string(root)), "-buildvcs=false",
		"-o", path, "./cmd/gokraft")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building gokraft: %w\n%s", err, output)
	}
	return Program(path), nil
}

// Command returns one run of the program.
func (p Program) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(p), args...)
	process.Tether(cmd)
	return cmd
}

// Server is a controller that `gokraft serve` runs. It can be started again once it has stopped.
type Server struct {
	Program   Program
	ClusterID string
	// Dir holds its settings, its data and what it prints.
	Dir      string
	Settings kafka.Settings
	// Flags are further ones for serve.
	Flags []string
	// Process is the latest run.
	*process.Process
}

// DataDir is the server's log.dirs.
func (s *Server) DataDir() string { return filepath.Join(s.Dir, "data") }

// WriteSettings returns the path of the server's file.
func (s *Server) WriteSettings() (path string, _ error) {
	path = filepath.Join(s.Dir, "server.properties")
	return path, s.Settings.With(kafka.Settings{"log.dirs": s.DataDir()}).Write(path)
}

// Start does not wait for the server to be ready. The end of ctx kills it.
func (s *Server) Start(ctx context.Context) error {
	settings, err := s.WriteSettings()
	if err != nil {
		return err
	}
	run, err := process.Start(
		s.Program.Command(ctx, append([]string{"serve", settings, "--cluster-id", s.ClusterID}, s.Flags...)...),
		filepath.Join(s.Dir, "output"))
	if err == nil {
		s.Process = run
	}
	return err
}
