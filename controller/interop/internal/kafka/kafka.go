// Package kafka runs Apache Kafka's own programs, from jars that Maven fetches.
package kafka

import (
	"context"
	"os"
	"os/exec"
	"slices"

	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

// Jars is one release of Kafka, ready to run.
type Jars struct {
	Release   Release
	classPath string
}

// Java returns the command for a class. args has the JVM's options, the class, and its arguments.
func (j Jars) Java(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "java", args...)
	cmd.Env = append(os.Environ(), "CLASSPATH="+j.classPath)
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
	inScala, moved := map[string]string{
		"kafka-acls":     "kafka.admin.AclCommand",
		"kafka-configs":  "kafka.admin.ConfigCommand",
		"kafka-dump-log": "kafka.tools.DumpLogSegments",
	}[script]
	if moved && j.Release == Oldest {
		class = inScala
	}
	return j.Java(ctx, slices.Concat(smallJVM(), []string{class}, args)...)
}

// Program returns the command that compiles and runs one file of Java, tuned for a short run.
func (j Jars) Program(ctx context.Context, source string, args ...string) *exec.Cmd {
	return j.Java(ctx, slices.Concat(smallJVM(), []string{source}, args)...)
}

func smallJVM() []string {
	return []string{
		"-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData",
		"-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
	}
}
