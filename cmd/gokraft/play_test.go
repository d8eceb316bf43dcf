package main

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/lesson"
)

func TestLessons(t *testing.T) {
	for _, l := range lesson.Catalogue() {
		t.Run(l.Name, func(t *testing.T) {
			t.Parallel()
			played := gokraft(t, "play", l.Name)
			played.succeeds()
			if played.stderr != "" {
				t.Error(played.stderr)
			}
		})
	}
}

func TestTheExercisesAnswers(t *testing.T) {
	answers, err := filepath.Glob("../../examples/lessons/answers/*.txt")
	must(t, err)
	if len(answers) != 3 {
		t.Fatal("found", answers)
	}
	for _, path := range answers {
		gokraft(t, "play", path).succeeds()
	}
}

func TestEveryVerb(t *testing.T) {
	const path = "testdata/every-verb.txt"
	gokraft(t, "play", path).succeeds()
	script := readBack(t, path)
	for line := range strings.Lines(gokraftReading(t, "help", "play", "-").stdout) {
		if row, ok := strings.CutPrefix(line, "| "); ok && row[0] != '"' && !strings.Contains(script, "\n"+strings.Fields(row)[0]) {
			t.Errorf("%s has no use of: %s", path, row)
		}
	}
}

func lessonFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "lesson.txt")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readBack(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestPlayFindsLessons(t *testing.T) {
	gokraft(t, "play", "--list").succeeds("1   election ", "15  reassignment", "A zombie leader is fenced")
	gokraft(t, "play", "05").succeeds("# A snapshot replaces")
	gokraft(t, "play", "snapshot").fails(exitFailed, `did you mean "snapshots"?`)
	gokraft(t, "play", "no/such/file").fails(exitFailed, "play --list")
	gokraft(t, "play", "election", "--update").fails(exitFailed, "examples/lessons/01-election.txt")
	gokraft(t, "play", "--update").fails(exitMisuse, "need a lesson or a file")
	gokraft(t, "play", "--list", "election").fails(exitMisuse, "takes no lesson")
}

func TestADifferenceFails(t *testing.T) {
	path := lessonFile(t, "# Title\nkill 1\n| broker 2 is killed\nkill 3\n|\tbroker  3 is killed \nkill 2\n")
	gokraft(t, "play", path).fails(exitFailed,
		`lesson.txt:2: the output of "kill 1" differs`, "expected | broker 2 is killed", "got      | broker 1 is killed", "lesson.txt:6:", "2 commands printed")
	gokraft(t, "play", lessonFile(t, "kill 1")).fails(exitOK, "nothing was compared")
}

func inUTF16(order binary.AppendByteOrder) func(string) string {
	return func(text string) string {
		var encoded []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			encoded = order.AppendUint16(encoded, unit)
		}
		return string(encoded)
	}
}

func TestUpdateChangesOnlyOutput(t *testing.T) {
	const (
		before = "# Café\n\n\tKILL\t1  # why not\n| stale\n  # in between\n  | staler\n\nStall 2\n#  the end\n"
		after  = "# Café\n\n\tKILL\t1  # why not\n| broker 1 is killed\n  # in between\n\nStall 2\n| broker 2's replication is stalled\n#  the end\n"
	)
	windows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"plain":                func(text string) string { return text },
		"Windows":              windows,
		"Latin-1":              func(text string) string { return strings.ReplaceAll(text, "é", "\xe9") },
		"UTF-16":               func(text string) string { return inUTF16(binary.LittleEndian)(windows(text)) },
		"UTF-16, big-endian":   func(text string) string { return inUTF16(binary.BigEndian)("\ufeff" + text) },
		"Latin-1 after a mark": func(text string) string { return windows(strings.ReplaceAll(text, "é", "\xe9")) },
	} {
		t.Run(name, func(t *testing.T) {
			path := lessonFile(t, save(before))
			gokraft(t, "play", path, "--update").succeeds("# Caf")
			if diff := cmp.Diff(save(after), readBack(t, path)); diff != "" {
				t.Error(diff)
			}
			gokraft(t, "play", path).succeeds()
		})
	}
}

func TestALessonThatIsNotTextIsRefusedAndLeftAlone(t *testing.T) {
	inWide := inUTF16(binary.LittleEndian)
	for name, content := range map[string]string{
		"UTF-16 without a mark": inWide("kill 1\n"),
		"half a character":      inWide("\ufeffkill 1\n#") + "x",
		"half a surrogate pair": inWide("\ufeff# ") + "\x00\xd8" + inWide("\nkill 1\n"),
	} {
		path := lessonFile(t, content)
		gokraft(t, "play", path, "--update").fails(exitFailed, "save it as UTF-8")
		if got := readBack(t, path); got != content {
			t.Errorf("%s: the file has become %q", name, got)
		}
	}
}

func TestAnUnfinishedLessonIsNotUpdated(t *testing.T) {
	const content = "kill 1\nkill 9\n| kept\n"
	path := lessonFile(t, content)
	gokraft(t, "play", path, "--update").fails(exitFailed, "lesson.txt:2: there is no broker 9")
	gokraftReading(t, "\nq\n", "play", path, "--update", "--step").fails(exitFailed, "not played to the end")
	gokraft(t, "play", path, "--html", path).fails(exitMisuse, "would overwrite")
	if got := readBack(t, path); got != content {
		t.Errorf("the file has become %q", got)
	}
}

func TestMistakesNameTheirLineAndRemedy(t *testing.T) {
	for script, want := range map[string]string{
		"# fine\n\nkil 1":               `-:3: unknown verb "kil"; did you mean "kill"?`,
		"sleep 5s":                      `did you mean "wait"?`,
		"Then the broker dies.":         `narration begins with "#"`,
		"kill":                          "a node's id is missing; write: kill NODE",
		"kill 1 2":                      `"2" is one word too many`,
		"kill 1004":                     "their ids are 1001 to 1003",
		"stall 1001":                    "this is for brokers",
		"wait 5":                        `"5" is not a time`,
		"why orders":                    "such as orders-0",
		"why orders-0":                  `there is no topic "orders"`,
		"create t\nwhy t-1":             "-:2: there is no partition t-1",
		"create t replica=2":            "no option replica=",
		"create t on=1,2 replicas=2":    "leave out the other",
		"create t min-isr = 2":          "without blanks",
		"produce t-0 \"open":            "quote is not closed",
		"settle\ncluster":               `put "cluster" before`,
		"kill 1001\nhand-over 1002":     `have one "campaign" first`,
		"kill 1002\ncampaign 1002":      `"restart 1002" first`,
		"heal 1":                        "no fault to heal",
		"image 999":                     "not committed yet",
		"next-produce fail NO_SUCH_ONE": "none of Kafka's errors",
		"commit pay":                    `write "begin pay" first`,
		"produce t-0 a in=pay acks=1":   "needs acks=all",
		"create t\nbegin pay\nnext-produce drop-reply\nproduce t-0 a in=pay\ncommit pay": `"abort" it`,
		"| stray":            "there is none",
		"# only narration":   "has no commands",
		"PK\x03\x04\x00\x00": "not plain text",
	} {
		gokraftReading(t, script, "play", "-").fails(exitFailed, want)
	}
}

func TestPrompt(t *testing.T) {
	typed := gokraftReading(t, "create orders\nkil 1\nkill 1\n\nsettle\nwhy orders-0\nquit\nkill 2\n", "play")
	typed.ends(exitFailed, typed.stdout, []string{`? unknown verb "kil"`, "| cause: broker 1 silent for 9s"})
	typed.fails(exitFailed, "line 2: unknown verb")
	if strings.Contains(typed.stdout, "broker 2 is killed") {
		t.Error("it went on after quit")
	}
}

func TestAnEmptySessionMakesNoPage(t *testing.T) {
	gokraftReading(t, "quit\n", "play", "--html", filepath.Join(t.TempDir(), "page.html")).fails(exitFailed, "no command was played")
}

func TestStepAllowsLooksOnly(t *testing.T) {
	path := lessonFile(t, "create orders\nkill 1\nkill 2\n")
	stepped := gokraftReading(t, "\nwhy orders-0\nkill 3\n\nq\n", "play", path, "--step")
	stepped.succeeds("kill 1  [Enter]", "| broker 1 leads orders-0", "only looks work here", "| broker 1 is killed")
	if strings.Contains(stepped.stdout, "2 is killed") || strings.Contains(stepped.stdout, "3 is killed") {
		t.Errorf("it did more than it was told:\n%s", stepped.stdout)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	page := filepath.Join(t.TempDir(), "lesson.html")
	played := gokraftReading(t, "# </title><i>\x1b[2J\ncluster racks=\x1b[1m\ncreate t\nproduce t-0 </script><i>\x1b[2J\nconsume t-0\nreplicas t-0\nbrokers\n", "play", "-", "--html", page)
	played.succeeds(`returns offset 0: </script><i>\x1b[2J`)
	if html := readBack(t, page); strings.Contains(played.stdout+html, "\x1b") || strings.Contains(html, "<i>") || !strings.Contains(html, `\u003c/script\u003e`) {
		t.Errorf("text has got through as it was:\n%q", played.stdout)
	}
}
