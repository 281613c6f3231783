package acquire_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/childtest"
	"github.com/zukhruf-testing/zukhruf/internal/spytest"
)

func TestOnlyAFailedTestIsKeptAndOnlyOnRequest(t *testing.T) {
	t.Parallel()
	recovered := func(then func()) {
		defer func() { _ = recover(); then() }()
		panic("boom")
	}
	for name, c := range map[string]struct {
		end   func(*testing.T)
		fails bool
	}{
		"passes":             {func(*testing.T) {}, false},
		"skips":              {func(t *testing.T) { t.SkipNow() }, false},
		"recovers":           {func(*testing.T) { recovered(func() {}) }, false},
		"recovers and skips": {func(t *testing.T) { recovered(t.SkipNow) }, false},
		"fails":              {(*testing.T).Fail, true},
		"panics":             {func(*testing.T) { panic("boom") }, true},
		"exits":              {func(*testing.T) { runtime.Goexit() }, true},
		"a cleanup panics":   {func(t *testing.T) { t.Cleanup(func() { panic("boom") }) }, true},
		"a subtest panics":   {func(t *testing.T) { t.Run("sub", func(*testing.T) { panic("boom") }) }, true},
	} {
		for _, value := range []string{"", "failed"} {
			t.Run(name+" "+value, func(t *testing.T) {
				t.Parallel()
				child := childtest.Command(t, func(t *testing.T) {
					t.Run("subject", func(t *testing.T) {
						for range 2 {
							t.Cleanup(func() {
								if acquire.Keep(t) {
									t.Log("<kept>")
								}
							})
						}
						c.end(t)
					})
				}, "-test.v")
				child.Env = append(child.Env, acquire.KeepVariable+"="+value)
				output, err := child.CombinedOutput()
				var wantKept, wantHints int
				if c.fails && value == "" {
					wantHints = 1
				} else if c.fails {
					wantKept = 2
				}
				kept, hints := strings.Count(string(output), "<kept>"), strings.Count(string(output), acquire.KeepVariable+"=failed")
				if (err != nil) != c.fails || kept != wantKept || hints != wantHints {
					t.Errorf("got %v, %d kept and %d hints, want %d and %d:\n%s", err, kept, hints, wantKept, wantHints, output)
				}
			})
		}
	}
}

func TestAnyOtherValueOfTheVariableIsRefused(t *testing.T) {
	for _, value := range []string{"1", "true", "Failed", "failed ", "all"} {
		t.Setenv(acquire.KeepVariable, value)
		spytest.Fails(t, func(t testing.TB) { acquire.KeepRequested(t) }, `ZUKHRUF_TESTING_KEEP is "`+value+`": set it to "failed"`)
	}
}
