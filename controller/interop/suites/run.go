package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// goCommand runs the go command, which fetches any module that it lacks.
func goCommand(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(output)), nil
}

func (s suite) sourceDir(ctx context.Context) (string, error) {
	return goCommand(ctx, "list", "-f", "{{.Dir}}", s.pkg)
}

var testFunc = regexp.MustCompile(`(?ms)^func (Test\w+)\(\w+ \*testing\.T\) \{\n.*?^\}`)

// find returns the names of the suite's tests. A new version of the module thus brings its new ones.
func (s suite) find(ctx context.Context) (tests []string, _ error) {
	dir, err := s.sourceDir(ctx)
	if err != nil {
		return nil, err
	}
	files, _ := filepath.Glob(filepath.Join(dir, s.files))
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for _, match := range testFunc.FindAllSubmatch(source, -1) {
			if s.source.Match(match[0]) {
				tests = append(tests, string(match[1]))
			}
		}
	}
	for _, named := range slices.Concat(s.quick, slices.Collect(maps.Keys(s.apart)), listed(s.leftOut), listed(s.excused)) {
		if !slices.Contains(tests, named) {
			return nil, fmt.Errorf("%s has no test %s: take it out of suites.go", s.name, named)
		}
	}
	return tests, nil
}

// run is one suite against one server.
type run struct {
	suite
	on       server
	binary   string
	dir      string
	verdicts map[string]verdict
	// log gets all that the tests print, which can be too much to keep in memory.
	log *os.File
}

func (r *run) all(ctx context.Context, scratch string, tests []string) (err error) {
	r.binary = filepath.Join(scratch, r.name+".test")
	if _, err := goCommand(ctx, "test", "-c", "-vet=off", "-tags", r.tags, "-o", r.binary, r.pkg); err != nil {
		return err
	}
	if r.dir, err = r.sourceDir(ctx); err != nil {
		return err
	}
	var plain []string
	for _, test := range tests {
		switch own, apart := r.apart[test]; {
		case reason(r.leftOut, test) != "":
		case apart:
			err = errors.Join(err, r.together(ctx, own, test))
		default:
			plain = append(plain, test)
		}
	}
	err = errors.Join(err, r.together(ctx, r.cluster, plain...))
	// A test that panics or hangs takes the others of its process with it. They get a second chance, each alone.
	for _, test := range plain {
		if r.verdicts[test] == "" && len(plain) > 1 && ctx.Err() == nil {
			err = errors.Join(err, r.together(ctx, r.cluster, test))
		}
	}
	return errors.Join(err, ctx.Err())
}

// together runs tests in one process, against one cluster. The failure of a test is in its verdict. The error is
// for what no verdict shows, such as a cluster that does not start or a breach that the audit has found.
func (r *run) together(ctx context.Context, c cluster, tests ...string) error {
	if len(tests) == 0 {
		return nil
	}
	proxyAPI := newProxyAPI()
	defer proxyAPI.Close()
	limit := "20m"
	if len(tests) == 1 {
		limit = "8m"
	}
	// Only the shell knows the brokers' addresses, and passes them on under the suite's names.
	script := strings.Join(r.environment(c, "$KAFKA_BOOTSTRAP_SERVERS", proxyAPI.URL), " ") + ` exec "$@"`
	start, err := r.log.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	failure := r.on.run(ctx, c, r.dir, r.log, "sh", "-c", script, "sh",
		r.binary, "-test.v", "-test.timeout", limit, "-test.run", "^("+strings.Join(tests, "|")+")$")
	explained, err := readVerdicts(io.NewSectionReader(r.log, start, math.MaxInt64-start), r.verdicts)
	if _, ours := r.on.(dev); failure != nil && ours && !explained {
		return fmt.Errorf("%s: gokraft dev has ended with %w: see the end of %s", r.name, failure, r.log.Name())
	}
	return err
}
