package kafka

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

// Server is a broker or a controller of Kafka's. It can be started again once it has stopped.
type Server struct {
	Jars Jars
	// Dir holds its settings, its data and what it prints.
	Dir      string
	Settings Settings
	// JVM is the options of the virtual machine. The default is a small heap and a quick start.
	JVM []string
	// LogLevel defaults to INFO.
	LogLevel string
	// LogRequests has it print each request that it has answered.
	LogRequests bool
	// Process is the latest run.
	*process.Process
}

// DataDir is the server's log.dirs, unless its settings name others.
func (s *Server) DataDir() string { return filepath.Join(s.Dir, "data") }

// MetadataDir holds the server's copy of the metadata log, and its checkpoints.
func (s *Server) MetadataDir() string { return filepath.Join(s.DataDir(), "__cluster_metadata-0") }

// Format runs kafka-storage, with any further flags.
func (s *Server) Format(ctx context.Context, clusterID string, flags ...string) error {
	settings, err := s.writeSettings()
	if err != nil {
		return err
	}
	format := s.Jars.Tool(ctx, "kafka-storage", append([]string{
		"format", "--cluster-id", clusterID, "--config", settings,
	}, flags...)...)
	if output, err := format.CombinedOutput(); err != nil {
		return fmt.Errorf("formatting %s: %w\n%s", s.Dir, err, output)
	}
	return nil
}

// Start does not wait for the server to be ready. The end of ctx kills it.
func (s *Server) Start(ctx context.Context) error {
	settings, err := s.writeSettings()
	if err != nil {
		return err
	}
	logging, err := s.writeLogging()
	if err != nil {
		return err
	}
	jvm := s.JVM
	if jvm == nil {
		jvm = smallJVM()
	}
	java := s.Jars.Java(ctx, slices.Concat(jvm, []string{logging, "kafka.Kafka", settings})...)
	run, err := process.Start(java, filepath.Join(s.Dir, "output"))
	if err == nil {
		s.Process = run
	}
	return err
}

// writeLogging returns the JVM's option that names the file. Every release prints its lines in the same form.
func (s *Server) writeLogging() (option string, _ error) {
	const pattern = "%d{HH:mm:ss.SSS} %p %c %m%n"
	level := cmp.Or(s.LogLevel, "INFO")
	requests := level
	if s.LogRequests {
		requests = "DEBUG"
	}
	if s.Jars.Release.logsWithLog4j1() {
		path, err := s.write("log4j.properties", Settings{
			"log4j.rootLogger":                            level + ", out",
			"log4j.logger.kafka.request.logger":           requests,
			"log4j.appender.out":                          "org.apache.log4j.ConsoleAppender",
			"log4j.appender.out.layout":                   "org.apache.log4j.PatternLayout",
			"log4j.appender.out.layout.ConversionPattern": pattern,
		})
		return "-Dlog4j.configuration=file:" + path, err
	}
	path, err := s.write("log4j2.properties", Settings{
		"appender.out.type": "Console", "appender.out.name": "out",
		"appender.out.layout.type": "PatternLayout", "appender.out.layout.pattern": pattern,
		"rootLogger.level": level, "rootLogger.appenderRef.out.ref": "out",
		"logger.requests.name": "kafka.request.logger", "logger.requests.level": requests,
	})
	return "-Dlog4j2.configurationFile=" + path, err
}

func (s *Server) write(name string, settings Settings) (path string, _ error) {
	path = filepath.Join(s.Dir, name)
	return path, settings.Write(path)
}

func (s *Server) writeSettings() (path string, _ error) {
	return s.write("server.properties", Settings{"log.dirs": s.DataDir()}.With(s.Settings))
}
