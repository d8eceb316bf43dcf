package output

import (
	"errors"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"
)

// device is a file of some mode that keeps what is written to it.
type device struct {
	strings.Builder
	mode fs.FileMode
}

func (d *device) Stat() (fs.FileInfo, error) { return fstest.MapFS{"f": {Mode: d.mode}}.Stat("f") }

func TestAStatusLineIsOnlyForLongWorkOnATerminal(t *testing.T) {
	blank := strings.Repeat(" ", statusWidth)
	line := "\r" + (`a\x1b` + blank)[:statusWidth]
	for name, test := range map[string]struct {
		mode fs.FileMode
		work time.Duration
		want string
	}{
		"long":  {fs.ModeCharDevice, 650 * time.Millisecond, line + line + "\r" + blank + "\r"},
		"short": {fs.ModeCharDevice, 450 * time.Millisecond, ""},
		"piped": {fs.ModeNamedPipe, time.Second, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var status Status
			out := &device{mode: test.mode}
			for start := time.Now(); time.Since(start) < test.work; time.Sleep(time.Millisecond) {
				status.Show(out, func() string { return "a\x1b" + blank + "too long" })
			}
			status.Clear()
			if out.String() != test.want {
				t.Errorf("%s: got %q, want %q", name, out, test.want)
			}
		})
	}
}

func TestWorkThatCannotSayHowFarItIsShowsItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &device{mode: fs.ModeCharDevice}
		err := Meanwhile(out, "restoring", func() error {
			time.Sleep(2050 * time.Millisecond)
			return fs.ErrExist
		})
		if shown := out.String(); !errors.Is(err, fs.ErrExist) || !strings.Contains(shown, "\r2s: restoring") || !strings.HasSuffix(shown, " \r") {
			t.Errorf("got %v and %q", err, shown)
		}
	})
}
