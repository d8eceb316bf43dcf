package interop

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this `directory`")

// browser is one tab of a headless Chromium that can reach nothing but loopback.
type browser struct {
	t   *testing.T
	tab context.Context
}

func browse(t *testing.T, url string) browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	must(t, err)
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]), chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 { // it would refuse to start
		options = append(options, chromedp.NoSandbox)
	}
	process, stop := chromedp.NewExecAllocator(bounded(t), options...)
	t.Cleanup(stop)
	tab, closeTab := chromedp.NewContext(process)
	t.Cleanup(closeTab)
	b := browser{t, tab}
	b.do(chromedp.EmulateViewport(1600, 900), chromedp.Navigate(url))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.tab, steps...))
}

func (b browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b browser) evaluate(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.tab, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

// shows waits until the first element that a selector finds is visible and has a text.
func (b browser) shows(selector, text string) {
	b.t.Helper()
	const wait = `new Promise((resolve) => {
		const look = () => {
			const found = document.querySelector(%q);
			if (found?.checkVisibility() && found.textContent.includes(%q)) resolve("");
		};
		new MutationObserver(look).observe(document, {subtree: true, childList: true, attributes: true});
		setTimeout(() => resolve(document.body.innerText), %d);
		look();
	})`
	if page := b.evaluate(fmt.Sprintf(wait, selector, text, waitLimit.Milliseconds()/2)); page != "" {
		b.t.Fatalf("%s does not show %q. The page says:\n%s", selector, text, page)
	}
}

func (b browser) wantCount(selector string, want int) {
	b.t.Helper()
	if got := b.evaluate(fmt.Sprintf("String(document.querySelectorAll(%q).length)", selector)); got != fmt.Sprint(want) {
		b.t.Errorf("the page has %s of %s, want %d", got, selector, want)
	}
}

// resize returns when the page has been drawn at the new size.
func (b browser) resize(width, height int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
	b.evaluate(`refresh().then(() => "")`)
}

// wantOnScreen checks that all of each element that a selector finds can be seen without scrolling
// any box. With tall set the window itself may be scrolled down, as on a phone.
func (b browser) wantOnScreen(selector string, tall bool) {
	b.t.Helper()
	const hidden = `(() => {
		const found = [...document.querySelectorAll(%q)];
		const within = (inner, outer) => inner.left >= outer.left - 1 && inner.right <= outer.right + 1 && inner.top >= outer.top - 1 && inner.bottom <= outer.bottom + 1;
		const cut = found.filter((each) => {
			const box = each.getBoundingClientRect();
			for (let parent = each.parentElement; parent !== document.body; parent = parent.parentElement) {
				if (getComputedStyle(parent).overflowY !== "visible" && !within(box, parent.getBoundingClientRect())) return true;
			}
			return !each.checkVisibility() || !within(box, { left: 0, right: document.documentElement.clientWidth, top: %t ? -Infinity : 0, bottom: %[2]t ? Infinity : innerHeight });
		});
		return found.length === 0 ? "there is none" : cut.map((each) => each.textContent).join(" | ");
	})()`
	if cut := b.evaluate(fmt.Sprintf(hidden, selector, tall)); cut != "" {
		b.t.Errorf("at %s, %s is off the screen: %.200s", b.evaluate(`byId("position").textContent`), selector, cut)
	}
}

func (b browser) screenshot(name string) {
	b.t.Helper()
	if *screenshots == "" {
		return
	}
	picture, err := chromedp.Run(b.tab, chromedp.FullScreenshot(100))
	must(b.t, err)
	must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
}
