package servicetest_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/childtest"
)

const tickets = `{"version": "2", "scenarios": [
  {"name": "draw", "steps": [
    {"send": "POST /tickets", "body": {"b": 1, "a": "<, >"}, "keep": "id", "want": {"status": 201}},
    {"send": "GET /tickets/{id}?q=a b", "pick": ["colour"], "want": {"status": 200, "fields": {"colour": "red"}}},
    {"send": "DELETE /tickets", "want": {"status": 500, "message": "DELETE /tickets"}, "emulatorOnly": "it deletes everyone's"}
  ]}
]}
`

// ticketsOf stands for a service whose tickets have this colour. A real one must get no DELETE.
func ticketsOf(colour string, isReal bool) func(*testing.T) servicetest.Sender {
	return func(t *testing.T) servicetest.Sender {
		return func(r servicetest.Request) (servicetest.Reply, error) {
			switch r.Method + " " + r.Path {
			case "POST /tickets":
				return servicetest.Reply{Status: http.StatusCreated, Body: `{"id":"t1"}`}, nil
			case "GET /tickets/t1?q=a+b":
				return servicetest.Reply{Status: http.StatusOK, Body: `{"colour":"` + colour + `"}`}, nil
			}
			if isReal {
				t.Errorf("the real service got %v", r)
			}
			return servicetest.Reply{Status: http.StatusInternalServerError, Body: r.String()}, nil
		}
	}
}

func recordingOf(t *testing.T, text string) servicetest.Recording {
	path := filepath.Join(t.TempDir(), "tickets.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return servicetest.Recording{File: path}
}

// blueOnVersion1 is the recording with a difference that has its reason.
var blueOnVersion1 = strings.Replace(tickets, `"red"}}`, `"red"}}, "differs": {"1": {"why": "old ink", "want": {"status": 200, "fields": {"colour": "blue"}}}}`, 1)

func TestRecordingAgainChangesOnlyTheAnswersThatChanged(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, version, colour, after string }{
		"no change":                  {tickets, "2", "red", tickets},
		"a new answer":               {tickets, "2", "green", strings.Replace(tickets, "red", "green", 1)},
		"a step with no answer":      {strings.Replace(tickets, `, "want": {"status": 201}`, "", 1), "2", "red", tickets},
		"a difference that stays":    {blueOnVersion1, "1", "blue", blueOnVersion1},
		"a difference that has gone": {blueOnVersion1, "1", "red", tickets},
	} {
		recording := recordingOf(t, c.before)
		t.Run(name, func(t *testing.T) {
			recording.Compare(t, servicetest.Real{Version: c.version, Open: ticketsOf(c.colour, true), Record: true})
		})
		if got, err := os.ReadFile(recording.File); err != nil || string(got) != c.after {
			t.Errorf("%s: got %s, %v, want %s", name, got, err, c.after)
		}
	}
}

func TestAnEmulatorIsHeldToTheFilesOwnVersion(t *testing.T) {
	t.Parallel()
	recordingOf(t, blueOnVersion1).Replay(t, ticketsOf("red", false))
}

func TestAWrongOrUnexplainedAnswerFails(t *testing.T) {
	t.Parallel()
	compare := func(text, colour string, record bool) func(*testing.T) {
		return func(t *testing.T) {
			recordingOf(t, text).Compare(t, servicetest.Real{Version: "1", Open: ticketsOf(colour, true), Record: record})
		}
	}
	for name, c := range map[string]struct {
		test func(*testing.T)
		want string
	}{
		"emulator": {func(t *testing.T) { recordingOf(t, tickets).Replay(t, ticketsOf("blue", false)) }, `got {"status": 200, "fields": {"colour": "blue"}}`},
		"unknown":  {compare(tickets, "blue", false), "step 2, GET /tickets/{id}?q=a b: on version 1"},
		"stale":    {compare(blueOnVersion1, "red", false), `want {"status": 200, "fields": {"colour": "blue"}}`},
		"recorded": {compare(tickets, "blue", true), `version 1 differs, and the step's "why" is empty`},
		"misspelt": {compare(strings.Replace(tickets, "emulatorOnly", "emulator_only", 1), "red", false), `unknown field "emulator_only"`},
	} {
		t.Run(name, func(t *testing.T) { childtest.Fails(t, childtest.Command(t, c.test), c.want) })
	}
}
