package interop

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/controller/interop/internal/gokraft"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

// waitLimit bounds whatever another program does.
const waitLimit = 2 * time.Minute

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
			t.Fatalf("install %s: %v", program, err)
		} else if err != nil {
			t.Skipf("%s is not installed", program)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	t.Cleanup(cancel)
	return ctx
}

func jars(t *testing.T) kafka.Jars {
	t.Helper()
	return jarsOf(t, kafka.Newest)
}

func jarsOf(t *testing.T, release kafka.Release) kafka.Jars {
	t.Helper()
	need(t, "java", "mvn")
	found, err := kafka.Fetch(t.Context(), release)
	must(t, err)
	return found
}

func simulated(t *testing.T) *controllertest.Cluster {
	t.Helper()
	return controllertest.New(t, controllertest.Options{TCP: true, GroupJoinDelay: time.Millisecond})
}

func orders() controller.TopicSpec {
	return controller.TopicSpec{Name: "orders", Assignment: [][]int32{{1, 2, 3}}, MinISR: 2}
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// printed is a program's output, with each run of blanks made one space.
type printed struct {
	t    *testing.T
	cmd  *exec.Cmd
	text string
	err  error
}

func execute(t *testing.T, cmd *exec.Cmd) printed {
	output, err := cmd.CombinedOutput()
	return printed{t, cmd, regexp.MustCompile(`[ \t]+`).ReplaceAllString(string(output), " "), err}
}

// tool runs one of Kafka's scripts. The line is split at blanks, and more arguments are taken whole.
func tool(t *testing.T, line string, more ...string) printed {
	t.Helper()
	words := strings.Fields(line)
	return execute(t, jars(t).Tool(bounded(t), words[0], append(words[1:], more...)...))
}

// says demands success, and a match for each pattern.
func (p printed) says(patterns ...string) printed {
	p.t.Helper()
	if p.err != nil {
		p.t.Fatalf("%v: %v\n%s", p.cmd.Args, p.err, p.text)
	}
	return p.has(patterns)
}

func (p printed) failsWith(patterns ...string) {
	p.t.Helper()
	p.has(patterns)
	if p.err == nil {
		p.t.Errorf("%v succeeded:\n%s", p.cmd.Args, p.text)
	}
}

func (p printed) has(patterns []string) printed {
	p.t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(p.text) {
			p.t.Errorf("%v: nothing matches %q in:\n%s", p.cmd.Args, pattern, p.text)
		}
	}
	return p
}

func (p printed) lacks(text string) {
	p.t.Helper()
	if strings.Contains(p.text, text) {
		p.t.Errorf("%v: %q is in:\n%s", p.cmd.Args, text, p.text)
	}
}

func freeAddr(t *testing.T) string {
	t.Helper()
	addr, err := process.FreeAddr(t.Context())
	must(t, err)
	return addr
}

// eventually waits until check returns no error.
func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(waitLimit)
	for pause := time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waited %v until %s: %v", waitLimit, what, err)
		}
		time.Sleep(pause)
	}
}

// server is a process that may be started again, and is then the latest run.
type server interface {
	Kill()
	Tail(lines int) string
}

// killAtEnd shows the end of a server's output if the test has failed.
func killAtEnd(t *testing.T, name string, s server) {
	const tailLines = 15
	t.Cleanup(func() {
		s.Kill()
		if t.Failed() {
			t.Logf("%s printed:\n%s", name, s.Tail(tailLines))
		}
	})
}

func command(t *testing.T) gokraft.Program {
	t.Helper()
	program, err := gokraft.Build(t.Context(), t.TempDir())
	must(t, err)
	return program
}
