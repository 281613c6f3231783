//go:build engine

package adminpage_test

import (
	"context"
	"flag"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/zukhruf-testing/zukhruf/async"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this `folder`")

// reboundName resolves to the loopback address in the browser, as a name does
// after DNS rebinding. No other name resolves.
const reboundName = "rebound.test"

const patience = time.Minute

var browser context.Context

func TestMain(m *testing.M) {
	if err := isolateNetwork(); err != nil {
		fmt.Fprintln(os.Stderr, "the browser shares the machine's network, so a container that starts can fail a request:", err)
	}
	stop, err := startBrowser()
	if err != nil {
		fmt.Fprintln(os.Stderr, "starting Chromium:", err)
		os.Exit(1)
	}
	defer stop()
	m.Run()
}

func startBrowser() (stop func(), err error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP "+reboundName+" 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	var quit context.CancelFunc
	browser, quit = chromedp.NewContext(allocator)
	if err := chromedp.Do(browser); err != nil {
		release()
		return nil, err
	}
	return func() { quit(); release() }, nil
}

// tab is a browser window that a test drives.
type tab struct {
	*testing.T
	ctx context.Context
}

// open shows a URL. When the test ends, it checks that no script failed, that
// the page kept to its content policy, and that it asked for nothing outside
// the given origins.
func open(t *testing.T, url string, origins ...string) tab {
	t.Helper()
	window, closeWindow := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
	var watchers sync.WaitGroup
	t.Cleanup(func() { closeWindow(); watchers.Wait() })
	watch(&watchers, chromedp.Console(window), func(message chromedp.ConsoleMessage) {
		if message.Type == chromedp.ConsoleException || len(origins) == 1 && message.Source == "security" {
			t.Errorf("the console says: %s", message.Text)
		}
	})
	watch(&watchers, chromedp.Events(window, network.RequestWillBeSent), func(event network.EventRequestWillBeSent) {
		within := func(origin string) bool { return strings.HasPrefix(event.Request.URL, origin+"/") }
		if strings.HasPrefix(event.Request.URL, "http") && !slices.ContainsFunc(origins, within) {
			t.Errorf("the page asked for %s", event.Request.URL)
		}
	})
	watch(&watchers, chromedp.Events(window, network.LoadingFailed), func(event network.EventLoadingFailed) {
		t.Logf("a request failed: %s", event.ErrorText) // to explain a failure of the test
	})
	ctx, cancel := context.WithTimeout(window, 2*patience)
	t.Cleanup(cancel)
	p := tab{t, ctx}
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	p.must(err)
	p.do(chromedp.EmulateViewport(1360, 900), chromedp.Navigate(url))
	return p
}

// watch calls handle for each event, in a goroutine of watchers, until the window closes.
func watch[T any](watchers *sync.WaitGroup, events iter.Seq2[T, error], handle func(T)) {
	watchers.Go(func() {
		for event, err := range events {
			if err != nil {
				return
			}
			handle(event)
		}
	})
}

func (p tab) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	p.must(chromedp.Do(p.ctx, steps...))
}

func evaluate[T any](p tab, script string) T {
	p.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	p.must(err)
	return value
}

// until waits for get to give a text that contains want.
func (p tab) until(what, want string, get func() string) {
	p.Helper()
	p.must(async.Timebox(p.ctx, func(context.Context) error {
		if got := get(); !strings.Contains(got, want) {
			return fmt.Errorf("%s is %q, want it to contain %q", what, got, want)
		}
		return nil
	}, async.Options{Timeout: patience, Interval: 20 * time.Millisecond}))
}

// shows waits for a visible element to have the text.
func (p tab) shows(selector, want string) {
	p.Helper()
	p.until(selector, want, func() string {
		return evaluate[string](p, fmt.Sprintf(`[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.innerText).join()`, selector))
	})
}

// nameOf gives a control's name, much as a screen reader says it.
const nameOf = `((e) => (e.ariaLabel ?? (e.labels?.[0] ? [...e.labels[0].childNodes].filter((n) => n.nodeType === 3).map((n) => n.data).join("") : e.innerText)).trim())`

func (p tab) focused() string { return evaluate[string](p, nameOf+"(document.activeElement)") }

// tabTo presses Tab, or Shift and Tab, until the first control with this name
// has the focus.
func (p tab) tabTo(name string) {
	p.Helper()
	const precedes = 2
	for range 100 {
		position := evaluate[int](p, fmt.Sprintf(`document.activeElement.compareDocumentPosition(
			[...document.querySelectorAll("button, input, select, summary")].find((e) => e.checkVisibility() && %s(e) === %q))`, nameOf, name))
		switch {
		case position == 0:
			return
		case position&precedes != 0:
			p.do(chromedp.KeyEvent(kb.Tab, chromedp.KeyModifiers(kb.ModifierShift)))
		default:
			p.press(kb.Tab)
		}
	}
	p.Fatalf("Tab never reaches %q", name)
}

func (p tab) press(keys string) {
	p.Helper()
	p.do(chromedp.KeyEvent(keys))
}

func (p tab) click(selector string) {
	p.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
}

// pressTwice clicks two buttons in one script, so that no load on the machine can part the clicks.
func (p tab) pressTwice(first, second string) {
	p.Helper()
	evaluate[bool](p, fmt.Sprintf(`[%q, %q].map((s) => document.querySelector(s)).every((button) => (button.click(), true))`, first, second))
}

// use tabs to a control and types on it. A text field's content is replaced,
// since Tab selects it.
func (p tab) use(name, keys string) {
	p.Helper()
	p.tabTo(name)
	p.press(keys)
}

// choose tabs to a select, and presses the option's first letter until it is selected. Typing
// the whole name fails on a busy machine, since Chromium starts over after a second's pause.
func (p tab) choose(name, option string) {
	p.Helper()
	p.tabTo(name)
	for range 100 {
		if evaluate[string](p, "document.activeElement.value") == option {
			return
		}
		p.press(option[:1])
	}
	p.Fatalf("%s has no option %q", name, option)
}

func (p tab) scheme(name string) {
	p.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: name}}})
	p.must(err)
}

func (p tab) picture(name string) {
	p.Helper()
	if *screenshots != "" {
		image, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		p.must(err)
		p.must(os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o644))
	}
}
