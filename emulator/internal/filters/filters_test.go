package filters_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/filters"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

func TestLabelsMustAllMatch(t *testing.T) {
	t.Parallel()
	labels := map[string]string{"a": "1", "b": "x=y"}
	for text, want := range map[string]bool{
		``: true, `null`: true, `{"label":null}`: true, `{"label":["a","b=x=y"]}`: true, `{"label":{"a=1":false}}`: true,
		`{"label":["a","c"]}`: false, `{"label":["a="]}`: false, `{"label!":["a"]}`: false, `{"label!":["a","c"]}`: true,
	} {
		if set, err := filters.Parse(text); err != nil || set.Labels(labels) != want {
			t.Errorf("%s: want %v (error: %v)", text, want, err)
		}
	}
}

func TestInstantsTakeTheEnginesForms(t *testing.T) {
	t.Parallel()
	now := time.Unix(86400, 0)
	for text, want := range map[string]time.Time{
		"1h": time.Unix(82800, 0), "0": time.Unix(0, 0), "7.5": time.Unix(7, 5e8), "1970-01-02": now,
		"1970-01-02T01:00:00.25+01:00": time.Unix(86400, 25e7),
	} {
		if got, err := filters.Instant(text, now); err != nil || !got.Equal(want) {
			t.Errorf("%s: got %v, %v; want %v", text, got, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"name":["("]}`, `{"dangling":{"1":true}}`, `{"until":["1.x"]}`, `[`, `{"name":[1]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := filters.Parse(text)
		_, boolErr := set.Bool("dangling", false)
		_, pruneErr := set.Prunable(time.Unix(1, 0))
		for _, err := range []error{err, boolErr, pruneErr} {
			if err != nil && service.StatusOf(err) != http.StatusBadRequest {
				t.Errorf("not a 400: %v", err)
			}
		}
		for _, value := range set["name"] {
			if !set.Pattern("name")(value) {
				t.Errorf("%q does not match itself", value)
			}
		}
	})
}
