package emulator_test

import (
	"encoding/json"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/zukhruf-testing/zukhruf/emulator"
)

// step is one request of a scenario, and the answer that it must get.
type step struct {
	Send   string
	Body   json.RawMessage
	Raw    *string
	Keep   string
	Pick   []string
	Frames bool
	Want   answer
}

type answer struct {
	Status         int
	Message        string
	Fields         map[string]any
	Stdout, Stderr string
}

func TestAnswersAreThoseRecordedFromARealEngine(t *testing.T) {
	t.Parallel()
	if steps := replay(t, "testdata/engine-29.json"); steps != 126 {
		t.Errorf("replayed %d steps, want 126", steps)
	}
}

// The answers in rules.json were not recorded. They follow the engine's source.
func TestAnswersFollowTheEnginesRules(t *testing.T) {
	t.Parallel()
	replay(t, "testdata/rules.json")
}

func replay(t *testing.T, file string) (steps int) {
	data, err := os.ReadFile(file)
	check(t, err)
	var recording struct {
		Scenarios []struct {
			Name  string
			Steps []step
		}
	}
	check(t, json.Unmarshal(data, &recording))
	for _, scenario := range recording.Scenarios {
		steps += len(scenario.Steps)
		t.Run(scenario.Name, func(t *testing.T) {
			t.Parallel()
			d := start(t, emulator.Options{})
			d.must("POST /images/create?fromImage=oracle&tag=1", "")
			kept := map[string]string{}
			for i, s := range scenario.Steps {
				if diff := cmp.Diff(s.Want, d.play(s, kept)); diff != "" {
					t.Errorf("step %d, %s (-want +got):\n%s", i+1, s.Send, diff)
				}
			}
		})
	}
	return steps
}

var fullID = regexp.MustCompile(`[0-9a-f]{64}`)

func (d *daemon) play(s step, kept map[string]string) answer {
	for name, id := range kept {
		s.Send = strings.ReplaceAll(s.Send, "{"+name+"}", id)
	}
	target, rawQuery, _ := strings.Cut(s.Send, "?")
	query := url.Values{}
	for pair := range strings.SplitSeq(rawQuery, "&") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			query.Add(key, value)
		}
	}
	body := string(s.Body)
	if s.Raw != nil {
		body = *s.Raw
	}
	r := d.send(target+"?"+query.Encode(), body)
	if s.Keep != "" && r.status < 400 {
		kept[s.Keep] = r.field("Id").(string)
	}
	got := answer{Status: r.status}
	if s.Frames && r.status < 400 {
		got.Stdout, got.Stderr = r.frames(d.t)
		got.Stdout = fullID.ReplaceAllString(got.Stdout, "<id>")
		return got
	}
	r.body = fullID.ReplaceAllString(r.body, "<id>")
	if r.status >= 400 {
		got.Message = r.message()
	} else if s.Pick != nil {
		got.Fields = map[string]any{}
		for _, path := range s.Pick {
			got.Fields[path] = r.field(path)
		}
	}
	return got
}
