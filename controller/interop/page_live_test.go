package interop

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	replicaOfOrders = `[data-partition="orders-0"] [data-broker="%d"]`
	whyOfOrders     = `[data-why="orders-0"]`
)

// activate presses a button with the keyboard.
func (b browser) activate(label string) {
	b.t.Helper()
	button := fmt.Sprintf("[aria-label=%q]", label)
	b.shows(button+":not([aria-disabled])", "")
	b.evaluate(fmt.Sprintf(`(document.querySelector(%q).focus(), "")`, button))
	b.press(kb.Enter)
}

func TestTheLivePage(t *testing.T) {
	need(t, "chromium")
	gokraft := string(command(t))
	url, broker := startDev(t, gokraft)
	b := browse(t, url)
	b.shows("#partitions", "Create topic")
	b.shows("#brokers", "rack west")
	execute(t, exec.CommandContext(bounded(t), gokraft, "topics", "create", "orders", "--replica-assignment", "1:2:3", "--bootstrap", broker)).says()
	b.shows(fmt.Sprintf(replicaOfOrders, 1), "leader")

	// A class writes and reads, and a past step does not show what was written after it.
	b.activate("write orders-0")
	b.shows("#timeline", `write "order-1001" to orders-0: broker 1 acknowledges offset 0`)
	b.activate("write orders-0")
	b.shows("#timeline", `write "order-1002" to orders-0: broker 1 acknowledges offset 1`)
	b.activate("read orders-0")
	b.shows("#timeline", "returns offsets 0 to 1: order-1001 order-1002")
	b.evaluate(`(go(source.steps.findIndex((step) => step.lines.some((line) => line.text.includes("create topic")))), "")`)
	b.shows("#position", "The past")
	b.shows(fmt.Sprintf(replicaOfOrders, 1), "log end 0")
	b.wantCount(".orders button:not([aria-disabled])", 0)
	b.press(kb.End)

	b.activate("kill 1")
	b.shows("#waits", "Broker 1 sends no heartbeats. It is fenced when its session of 5s ends.")
	b.screenshot("live-session")
	b.shows(fmt.Sprintf(replicaOfOrders, 2), "leader")
	b.shows(whyOfOrders, "Why broker 2? The cause was “broker 1 silent for 5s”. Rule: first healthy replica in the ISR")
	b.shows("#timeline", "orders-0 elects 2")
	b.press(kb.ArrowLeft)
	b.shows("#position", "The past")
	b.shows(fmt.Sprintf(replicaOfOrders, 1), "leader")
	b.shows(`#brokers [data-broker="1"]`, "down")
	b.press(kb.End)

	for _, order := range []struct{ button, where, shows string }{
		{"restart 1", fmt.Sprintf(replicaOfOrders, 1), "ISR"},
		{"stall 3", "#waits", "stays in sync until a write leaves it behind"},
		{"stall 3", `#brokers [data-broker="3"]`, "stalled"},
		{"write orders-0", "#waits", "Broker 3 is behind its leader"},
		{"heal 3", "#timeline", "broker 2 acknowledges offset 2"},
		{"isolate 1003", `[data-controller="1003"]`, "isolated"},
	} {
		b.activate(order.button)
		b.shows(order.where, order.shows)
		b.wantCount(fmt.Sprintf("[aria-label=%q]:focus", order.button), 1)
		b.screenshot("live-" + order.button)
	}
	b.activate("heal 1003")

	// A group brings an internal topic, which stays out of the way.
	client, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.ConsumerGroup("class"), kgo.ConsumeTopics("orders"))
	must(t, err)
	must(t, client.PollFetches(bounded(t)).Err())
	client.Close()
	b.shows("#internal-label", "Internal topics")
	b.wantCount("[data-partition]", 1)
	b.shows(".records", "order-1001")
	b.do(chromedp.Click("#internal"))
	b.shows("#partitions", "__consumer_offsets-0")
	b.screenshot("live-internal")
	b.do(chromedp.Click("#internal"))

	b.evaluate(`byId("topic").value = "payments"`)
	b.do(chromedp.Click("#new-topic button"))
	b.shows("#partitions", "payments-0")
	b.resize(390, 844)
	b.wantOnScreen("main button:not(#finder *), #controllers .batch, #brokers .broker", true)
	b.screenshot("live-phone")
	b.resize(1280, 720)

	for _, id := range []string{"1002", "1003"} {
		b.activate("kill " + id)
		b.shows(`[data-controller="`+id+`"]`, "down")
	}
	b.shows("#waits", "No controller leads")
	b.activate("restart 3")
	b.shows("#timeline", "broker 3 is restarted")
	b.screenshot("live-no-quorum")
	timeline := b.evaluate(`source.steps.flatMap((step) => step.lines).map((line) => line.text).join("\n")`)
	if !strings.Contains(timeline, "broker 3 is killed") || strings.Count(timeline, "\nbroker 3's replication is stalled") != 1 {
		t.Errorf("the restart has waited for a quorum, or the second stall was a new fault:\n%s", timeline)
	}
}

// startDev runs gokraft dev. That needs consecutive ports, which the system cannot be asked for, so it tries
// random ones below the system's own range.
func startDev(t *testing.T, gokraft string) (url, broker string) {
	home, err := os.MkdirTemp("", "home") // t.TempDir is too long for a socket's name
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(home) })
	var complaints strings.Builder
	for range 10 {
		port := fmt.Sprint(20_000 + rand.IntN(10_000))
		cmd := exec.CommandContext(bounded(t), gokraft, "dev", "--ui", "--racks", "east,west", "--port", port,
			"--override", "broker.session.timeout.ms=5000", "--override", "broker.heartbeat.interval.ms=500")
		cmd.Env = append(os.Environ(), "HOME="+home, "XDG_CACHE_HOME="+home)
		cmd.Stderr = &complaints
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		for lines := bufio.NewScanner(out); lines.Scan(); {
			if url, found := strings.CutPrefix(lines.Text(), "The page:"); found {
				go func() { _, _ = io.Copy(io.Discard, out) }()
				t.Cleanup(func() { _ = cmd.Wait() }) // it has been interrupted
				return strings.TrimSpace(url), "127.0.0.1:" + port
			}
		}
		_ = cmd.Wait() // it has said why
	}
	t.Fatal(&complaints)
	return "", ""
}
