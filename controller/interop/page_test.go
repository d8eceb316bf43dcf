package interop

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestThePage(t *testing.T) {
	need(t, "chromium")
	gokraft := string(command(t))
	recorded := func(t *testing.T, lesson string) browser {
		page := filepath.Join(t.TempDir(), "lesson.html")
		execute(t, exec.CommandContext(bounded(t), gokraft, "play", lesson, "--html", page)).says().lacks("PASS")
		return browse(t, "file://"+page)
	}

	t.Run("a lesson", func(t *testing.T) {
		b := recorded(t, "isolated-leader")
		b.shows("#narration", "committed when a majority has it")
		b.press(strings.Repeat(kb.ArrowRight, 3))
		b.shows("#printout", "pending")
		b.wantCount(`[data-controller="1001"] .pending`, 1)
		b.press(kb.End)
		b.shows(`[data-controller="1002"]`, "leader")
		b.wantCount("#controllers .pending", 0)
	})

	t.Run("a projector", func(t *testing.T) {
		for _, lesson := range []string{"controlled-shutdown", "records-to-image", "truncation", "snapshots"} {
			b := recorded(t, lesson)
			b.resize(1280, 720)
			for step := range b.stepCount() {
				b.goTo(step)
				b.wantOnScreen("#narration, #controllers, #board, #board-legend, #printout:not([hidden]) pre", false)
				b.screenshot(fmt.Sprint("projector-", lesson, "-", step))
			}
		}
	})

	t.Run("a phone", func(t *testing.T) {
		b := recorded(t, "truncation")
		b.resize(390, 844)
		for step := range b.stepCount() {
			b.goTo(step)
			b.wantOnScreen("nav button, #narration, #this-step li", false)
			b.wantOnScreen("#controllers .batch, #brokers .broker, #board td", true)
			b.screenshot(fmt.Sprint("phone-", step))
		}
		b.shows("#timeline", "broker 1 truncates")
		b.goTo(b.stepCount() - 2)
		b.shows("#narration", "x and y are gone")
		for _, word := range []string{"ISR", "ELR", "fenced", "no consumer sees it"} {
			b.shows("#board-legend", word)
		}
	})

	t.Run("a question", func(t *testing.T) {
		b := recorded(t, "../../examples/lessons/answers/1-who-leads.txt")
		for step, guess := range []string{"Broker 2", "7"} {
			b.goTo(1 + step)
			b.do(chromedp.Focus("#guess"))
			b.press(guess)
			b.screenshot("question")
			b.press(kb.Enter)
			b.shows("#position", fmt.Sprint("Step ", 3+step, " of"))
		}
		b.press(kb.End)
		b.shows("#question", "Who will lead orders-0? 2. ✓ You were right. Cause: broker 1 silent for 9s. Rule: first healthy")
		b.shows("#question", "leader epoch of orders-0 be? 1. ✕ You said 7.")
		b.wantCount("#question .right, #question .alarm", 2)
		b.screenshot("answer")
	})

	t.Run("what is shown is true of its moment", func(t *testing.T) {
		b := recorded(t, writeFile(t, "moments.txt", strings.Join([]string{
			"create orders on=1,2,3", "produce orders-0 order-1001 order-1002 a-very-long-name-1003", "kill 1", "settle", "restart 1",
			"wait 100s", "stall 3", "stall 3",
		}, "\n")))
		const why = `[data-why="orders-0"]`
		b.goTo(3)
		b.shows(why, "Passed over: broker 1 is fenced")
		b.press(kb.End)
		b.shows(why, "Passed over: broker 1 was then fenced")
		b.shows(".records", "order-10010order-10020a-ve…me-10030")
		b.wantOnScreen(".record span", false)
		b.wantCount(`#brokers [data-broker="3"] .fault`, 1)
		if overflowing := b.evaluate(`[...document.querySelectorAll("#timeline time")].filter((time) => time.scrollWidth > time.clientWidth).map((time) => time.textContent).join()`); overflowing != "" {
			t.Errorf("these times run into their titles: %s", overflowing)
		}
		b.screenshot("moments")

		b.do(chromedp.Focus("#timeline [aria-current] button"))
		b.press(kb.ArrowLeft)
		b.shows("#position", "Step 7 of")
		b.wantCount("#timeline [aria-current] button:focus", 1)
	})

	t.Run("a thousand partitions", func(t *testing.T) {
		b := recorded(t, writeFile(t, "many.txt", "cluster brokers=6\ncreate orders partitions=1000\nproduce orders-996 last\nkill 1\nsettle\n"))
		b.press(kb.End)
		b.shows("#range", "1–20 of 1000")
		b.shows(`[data-why="orders-1"]`, "when the partition was created")
		b.screenshot("thousand")
		b.do(chromedp.Click("#troubled"))
		b.shows("#range", "of 499")
		b.do(chromedp.Click("#next-page"))
		b.shows("#range", "21–40")
		b.press("/")
		b.press(kb.Backspace + "orders-996") // chromedp types a key's character even when the page has claimed the key
		b.shows(`[data-why="orders-996"]`, "Why broker 2?")
		b.wantCount("[data-partition]", 1)
		b.shows(".records", "last")
		b.press(kb.PageUp) // The remote works while the search box has the focus.
		b.shows("#position", "Step 4 of 5")
	})

	t.Run("users' text", func(t *testing.T) {
		const markup = "</script><i>x"
		b := recorded(t,
			writeFile(t, "markup.txt",
				strings.ReplaceAll("# T @\n\ncluster racks=@\ncreate t\nproduce t-0 @\n# N @\nreplicas t-0\n", "@", markup)))
		b.press(kb.End)
		for _, where := range []string{"h1", "#narration", ".rack", ".records", "#printout", "#timeline"} {
			b.shows(where, markup)
		}
		b.wantCount("i", 0)
	})
}

func (b browser) stepCount() int {
	b.t.Helper()
	count, err := strconv.Atoi(b.evaluate("String(source.steps.length)"))
	must(b.t, err)
	return count
}

// goTo counts the steps from 0.
func (b browser) goTo(step int) {
	b.t.Helper()
	b.evaluate(fmt.Sprintf(`(go(%d), refresh().then(() => ""))`, step))
}
