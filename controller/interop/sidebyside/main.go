// Command sidebyside measures three of gokraft's controllers, three of Apache Kafka's and three members of
// etcd, in turn, on this machine. It needs Linux, a JDK and Maven; see docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

type options struct {
	partitions, rounds int
	heap, only, work   string
	check              bool
}

func main() {
	var o options
	flag.IntVar(&o.partitions, "partitions", 1_000_000, "how many for the large cluster; the other work shrinks with it")
	flag.IntVar(&o.rounds, "rounds", 3, "how often each quorum is started afresh and measured")
	flag.StringVar(&o.heap, "heap", "4g", "each JVM's heap, in the large cluster")
	flag.StringVar(&o.only, "only", strings.Join(contenderNames, ","), "who is measured")
	flag.StringVar(&o.work, "work", strings.Join(workNames, ","), "what is measured")
	flag.BoolVar(&o.check, "check", false, "exit with 1 if a must is missed")
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) (err error) {
	if o.partitions < topicsPerRequest*partitionsPerTopic || o.rounds < 1 || flag.NArg() > 0 {
		return fmt.Errorf("give at least %d partitions and 1 round, and only flags", topicsPerRequest*partitionsPerTopic)
	}
	root, err := os.MkdirTemp("", "sidebyside")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()
	names, namesErr := chosen("-only", o.only, contenderNames)
	work, workErr := chosen("-work", o.work, workNames)
	if err := errors.Join(namesErr, workErr); err != nil {
		return err
	}
	contenders, err := prepare(ctx, names, root, o.heap)
	if err != nil {
		return err
	}
	results := results{}
	for number := range o.rounds {
		for _, c := range contenders {
			log.SetPrefix(fmt.Sprintf("round %d of %d, %s: ", number+1, o.rounds, c.name))
			r := &round{contender: c.name, dir: filepath.Join(root, "round"), partitions: o.partitions, work: work, results: results}
			if err := errors.Join(r.measure(ctx, c), os.RemoveAll(r.dir)); err != nil {
				return err
			}
		}
		// The order changes so that no contender always runs after the same other one.
		slices.Reverse(contenders)
	}
	log.SetPrefix("")
	if missed := results.print(os.Stdout); o.check && missed > 0 {
		return fmt.Errorf("%d musts are missed, or were not measured", missed)
	}
	return nil
}

// chosen splits a flag's value at its commas.
func chosen(name, value string, allowed []string) ([]string, error) {
	given := strings.Split(value, ",")
	known := slices.DeleteFunc(slices.Clone(allowed), func(each string) bool { return !slices.Contains(given, each) })
	if len(known) != len(given) {
		return nil, fmt.Errorf("%s is %q: name some of %s, each once", name, value, strings.Join(allowed, ","))
	}
	return known, nil
}
