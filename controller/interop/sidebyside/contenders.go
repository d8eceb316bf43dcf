package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"

	"github.com/gokraft/gokraft/controller/interop/internal/gokraft"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

const (
	clusterID = "c2lkZS1ieS1zaWRlLXJ1bg"
	ours      = "gokraft"
)

var contenderNames = []string{ours, "kafka", "kafka-no-linger", "etcd"}

// node is one controller, of either kind.
type node struct {
	id      int32
	addr    string
	dataDir string
	start   func(context.Context) error
	process func() *process.Process
	// liveHeap returns the bytes that survive a garbage collection.
	liveHeap func(context.Context) (float64, error)
}

type contender struct {
	name string
	// newNode is nil for one that is no Kafka controller, and newStore for one that keeps no values.
	newNode  nodeMaker
	newStore storeMaker
}

// nodeMaker gives a large node the heap that it needs, and a way to measure that. Any other starts as it is shipped.
type nodeMaker func(ctx context.Context, dir string, settings kafka.Settings, large bool) (*node, error)

func prepare(ctx context.Context, names []string, dir, heap string) (contenders []contender, _ error) {
	for _, name := range names {
		c := contender{name: name}
		var err error
		switch name {
		case ours:
			c, err = ourContender(ctx, dir)
		case "kafka":
			c.newNode, err = kafkaNodes(ctx, heap, nil)
		case "kafka-no-linger":
			c.newNode, err = kafkaNodes(ctx, heap, kafka.Settings{"controller.quorum.append.linger.ms": "0"})
		case "etcd":
			c.newStore, err = etcdStores(ctx, dir)
		}
		if err != nil {
			return nil, err
		}
		contenders = append(contenders, c)
	}
	return contenders, nil
}

func kafkaNodes(ctx context.Context, heap string, tuning kafka.Settings) (nodeMaker, error) {
	jars, err := kafka.Fetch(ctx, kafka.Newest)
	return func(ctx context.Context, dir string, settings kafka.Settings, large bool) (*node, error) {
		// The collector, its settings and the fixed heap of 1 GB are those of Kafka's own start script.
		size := "1g"
		if large {
			size = heap
		}
		jvm := []string{
			"-Xms" + size, "-Xmx" + size, "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
			"-XX:InitiatingHeapOccupancyPercent=35", "-XX:MaxInlineLevel=15",
		}
		// At its default level it would log a line for every new partition.
		s := &kafka.Server{Jars: jars, Dir: dir, Settings: settings.With(tuning), JVM: jvm, LogLevel: "WARN"}
		return &node{dataDir: s.DataDir(), start: s.Start, process: func() *process.Process {
			return s.Process
		}, liveHeap: func(ctx context.Context) (float64, error) {
			// The histogram collects first, and ends with the total.
			output, err := exec.CommandContext(ctx, "jcmd", strconv.Itoa(s.PID()), "GC.class_histogram").Output()
			return numberIn(output, `Total +\d+ +(\d+)`, err)
		}}, s.Format(ctx, clusterID, "--release-version", "4.3-IV0")
	}, err
}

func ourContender(ctx context.Context, dir string) (contender, error) {
	program, err := gokraft.Build(ctx, dir)
	nodes := ourNodes(program)
	return contender{name: ours, newNode: nodes, newStore: ourStores(nodes)}, err
}

func ourNodes(program gokraft.Program) nodeMaker {
	return func(ctx context.Context, dir string, settings kafka.Settings, large bool) (*node, error) {
		web, err := process.FreeAddr(ctx)
		s := &gokraft.Server{Program: program, ClusterID: clusterID, Dir: dir, Settings: settings}
		if large {
			s.Flags = []string{"--http", web}
		}
		return &node{dataDir: s.DataDir(), start: s.Start, process: func() *process.Process {
			return s.Process
		}, liveHeap: func(ctx context.Context) (float64, error) {
			// Go sets the next collection GOGC percent above what the last one left, stacks included.
			metrics, err := metricsAfterCollection(ctx, "http://"+web+"/metrics")
			next, err := numberIn(metrics, `\ngo_memstats_next_gc_bytes (\S+)`, err)
			percent, err := numberIn(metrics, `\ngo_gc_gogc_percent (\S+)`, err)
			return next / (1 + percent/100), err
		}}, err
	}
}

// metricsAfterCollection asks until the answers' own garbage has caused a collection. An earlier one
// may have run in the middle of the work, and would count the buffers of that moment as live.
func metricsAfterCollection(ctx context.Context, url string) ([]byte, error) {
	for first := -1.0; ; {
		metrics, err := get(ctx, url)
		collections, err := numberIn(metrics, `\ngo_gc_duration_seconds_count (\S+)`, err)
		if first < 0 {
			first = collections
		}
		if err != nil || collections > first {
			return metrics, err
		}
	}
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

func numberIn(text []byte, pattern string, err error) (float64, error) {
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if err != nil || match == nil {
		return 0, errors.Join(fmt.Errorf("nothing matches %q", pattern), err)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}
