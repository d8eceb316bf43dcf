// Command suites runs the integration tests of franz-go and of sarama, as their modules have them, against
// `gokraft dev`. It exits with 1 if a test fails or skips itself, unless suites.go lists it with a reason.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"

	"github.com/gokraft/gokraft/controller/interop/internal/gokraft"
)

type options struct {
	quick, kfake, keep bool
	only               *regexp.Regexp
}

func main() {
	o := options{only: regexp.MustCompile("")}
	flag.BoolVar(&o.quick, "quick", false, "run only a few tests of each suite, as CI does")
	flag.BoolVar(&o.kfake, "kfake", false, "run against franz-go's kfake instead, and only count what passes")
	flag.BoolVar(&o.keep, "keep", false, "keep the file of the tests' output even if all is well")
	flag.Func("run", "run only the tests whose `suite/name` matches this expression", func(text string) (err error) {
		o.only, err = regexp.Compile(text)
		return err
	})
	flag.Parse()
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := runAll(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func runAll(ctx context.Context, o options) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("%q is no flag: choose tests with -run", flag.Arg(0))
	}
	dir, err := os.MkdirTemp("", "suites")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	var on server = fake{}
	if !o.kfake {
		program, err := gokraft.Build(ctx, dir)
		if err != nil {
			return err
		}
		on = dev{program}
	}
	var problems []error
	chosen := 0
	for _, s := range suites() {
		tests, err := s.find(ctx)
		if err != nil {
			return err
		}
		tests = slices.DeleteFunc(tests, func(test string) bool {
			return !o.only.MatchString(s.name+"/"+test) || (o.quick && !slices.Contains(s.quick, test))
		})
		if len(tests) == 0 {
			continue
		}
		chosen += len(tests)
		problems = append(problems, runSuite(ctx, o, &run{suite: s, on: on, verdicts: map[string]verdict{}}, dir, tests))
	}
	if chosen == 0 {
		return errors.New("no test is chosen: -run takes names such as sarama/TestFuncTxnProduce")
	}
	return errors.Join(problems...)
}

func runSuite(ctx context.Context, o options, r *run, scratch string, tests []string) (err error) {
	if r.log, err = os.CreateTemp("", r.name+"-*.log"); err != nil {
		return err
	}
	defer r.log.Close()
	err = errors.Join(r.all(ctx, scratch, tests), r.report(os.Stdout, tests, !o.kfake))
	if err == nil && !o.keep {
		return os.Remove(r.log.Name())
	}
	fmt.Println("  The tests' output is in", r.log.Name())
	return err
}
