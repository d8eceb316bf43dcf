// Package kafka runs Apache Kafka's own programs, from jars that Maven fetches.
package kafka

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

//go:embed pom.xml
var pom []byte

// Jars is a class path that holds Kafka.
type Jars string

// Fetch asks Maven, unless it has done so before and the jars are still there.
func Fetch(ctx context.Context) (Jars, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "gokraft", fmt.Sprintf("kafka-%.6x", sha256.Sum256(pom)))
	list := filepath.Join(dir, "classpath")
	missing := func(jar string) bool { _, err := os.Stat(jar); return err != nil }
	if known, _ := os.ReadFile(list); len(known) > 0 && !slices.ContainsFunc(filepath.SplitList(string(known)), missing) {
		return Jars(known), nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o600); err != nil {
		return "", err
	}
	maven := exec.CommandContext(ctx, "mvn", "--quiet", "--batch-mode", "dependency:build-classpath", "-Dmdep.outputFile="+list)
	maven.Dir = dir
	if output, err := maven.CombinedOutput(); err != nil {
		return "", fmt.Errorf("fetching Kafka with Maven: %w\n%s", err, output)
	}
	known, err := os.ReadFile(list)
	return Jars(strings.TrimSpace(string(known))), err
}

// Java returns the command for a class. args has the JVM's options, the class, and its arguments.
func (j Jars) Java(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "java", args...)
	cmd.Env = append(os.Environ(), "CLASSPATH="+string(j))
	process.Tether(cmd)
	return cmd
}

// Tool returns the command behind one of Kafka's scripts, such as "kafka-topics", tuned for a short run.
func (j Jars) Tool(ctx context.Context, script string, args ...string) *exec.Cmd {
	const tools = "org.apache.kafka.tools."
	class := map[string]string{
		"kafka-acls":                tools + "AclCommand",
		"kafka-cluster":             tools + "ClusterTool",
		"kafka-configs":             tools + "ConfigCommand",
		"kafka-console-consumer":    tools + "consumer.ConsoleConsumer",
		"kafka-console-producer":    tools + "ConsoleProducer",
		"kafka-consumer-groups":     tools + "consumer.group.ConsumerGroupCommand",
		"kafka-dump-log":            tools + "DumpLogSegments",
		"kafka-features":            tools + "FeatureCommand",
		"kafka-leader-election":     tools + "LeaderElectionCommand",
		"kafka-metadata-quorum":     tools + "MetadataQuorumCommand",
		"kafka-reassign-partitions": tools + "reassign.ReassignPartitionsCommand",
		"kafka-storage":             "kafka.tools.StorageTool",
		"kafka-topics":              tools + "TopicCommand",
	}[script]
	return j.Java(ctx, slices.Concat(smallJVM(), []string{class}, args)...)
}

func smallJVM() []string {
	return []string{"-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"}
}
