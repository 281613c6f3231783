package servicetest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
)

// Recording is a file of scenarios, each a list of requests with the answers
// that one version of a real service gives. "Writing an emulator" in the manual
// has the file's format.
type Recording struct {
	File string

	// IDField is the field of a reply that a step's "keep" remembers, and
	// MessageField that of an error's text. The defaults are "id" and "message".
	IDField, MessageField string

	// Mask, if set, replaces whatever varies between runs, such as ids, in a
	// reply's text before it is compared.
	Mask func(string) string

	// Frames splits the body of a step that has "frames" into its two streams.
	Frames func(body string) (stdout, stderr string, err error)
}

// Replay checks that an emulator gives the file's answers. Each scenario is a
// parallel subtest, for which open returns a new emulator.
func (r Recording) Replay(t *testing.T, open func(*testing.T) Sender) {
	t.Helper()
	r.load(t).eachScenario(t, func(t *testing.T, steps []*recordedStep) {
		player := r.newPlayer(open(t))
		for i, step := range steps {
			if got := player.play(t, step); !sameAnswer(got, step.Want) {
				t.Errorf("step %d, %s:\n got %s\nwant %s", i+1, step.Send, got, step.Want)
			}
		}
	})
}

// Real is a real service, for [Recording.Compare].
type Real struct {
	// Version names the service's version, as the file does.
	Version string

	// Open returns the way to the service for one scenario. Its Sender must keep
	// scenarios apart, and refuse a request that could change what the scenario did
	// not make. Open must register a cleanup that removes what the scenario makes.
	Open func(*testing.T) Sender

	// Record writes the service's answers to the file. They replace the answers
	// that emulators must give only if Version is the file's own. Otherwise those
	// that differ are kept beside them.
	Record bool
}

// Compare sends the file's requests to a real service, except those marked
// "emulatorOnly". Each answer must be the file's, or the one that the step gives
// for this version together with a reason. Each scenario is a parallel subtest.
func (r Recording) Compare(t *testing.T, service Real) {
	t.Helper()
	if service.Version == "" {
		t.Fatal("servicetest: Real.Version is empty")
	}
	file := r.load(t)
	if service.Record {
		t.Cleanup(func() { // runs after the subtests
			if err := file.write(r.File); err != nil {
				t.Error(err)
			}
		})
	}
	file.eachScenario(t, func(t *testing.T, steps []*recordedStep) {
		player := r.newPlayer(service.Open(t))
		for i, step := range steps {
			if step.EmulatorOnly != "" {
				continue
			}
			got := player.play(t, step)
			if service.Record {
				step.record(got, service.Version, file.Version)
			}
			if err := step.check(got, service.Version); err != nil {
				t.Errorf("step %d, %s: %v", i+1, step.Send, err)
			}
		}
	})
}

func (r Recording) load(t *testing.T) *recordingFile {
	t.Helper()
	file, err := readRecording(r.File)
	if err != nil {
		t.Fatalf("reading the recording %s: %v", r.File, err)
	}
	return file
}

func (f *recordingFile) eachScenario(t *testing.T, run func(*testing.T, []*recordedStep)) {
	for _, scenario := range f.Scenarios {
		t.Run(scenario.Name, func(t *testing.T) {
			t.Parallel()
			run(t, scenario.Steps)
		})
	}
}

// record makes got the step's answer on this version. A difference that has
// changed loses its reason, so that someone looks at it again.
func (s *recordedStep) record(got json.RawMessage, version, fileVersion string) {
	switch {
	case sameAnswer(got, s.Want):
		delete(s.Differs, version)
	case version == fileVersion:
		s.Want = got
	case !sameAnswer(got, s.Differs[version].Want):
		if s.Differs == nil {
			s.Differs = map[string]versionDifference{}
		}
		s.Differs[version] = versionDifference{Want: got}
	}
}

func (s *recordedStep) check(got json.RawMessage, version string) error {
	want := s.Want
	known, differs := s.Differs[version]
	if differs {
		want = known.Want
	}
	if !sameAnswer(got, want) {
		return fmt.Errorf("on version %s:\n got %s\nwant %s", version, got, want)
	}
	if differs && known.Why == "" {
		return fmt.Errorf("version %s differs, and the step's \"why\" is empty:\n got %s\n not %s", version, got, s.Want)
	}
	return nil
}

// answer is the part of a reply that is compared.
type answer struct {
	Status  int            `json:"status"`
	Message string         `json:"message,omitempty"`
	Fields  map[string]any `json:"fields,omitempty"`
	Stdout  string         `json:"stdout,omitempty"`
	Stderr  string         `json:"stderr,omitempty"`
}

func sameAnswer(a, b json.RawMessage) bool {
	var one, other answer
	return json.Unmarshal(a, &one) == nil && json.Unmarshal(b, &other) == nil && reflect.DeepEqual(one, other)
}

// player sends the steps of one scenario.
type player struct {
	Recording
	send Sender
	kept map[string]string // ids, by the name that a step's "keep" gave them
}

func (r Recording) newPlayer(send Sender) *player {
	if r.Mask == nil {
		r.Mask = func(text string) string { return text }
	}
	return &player{Recording: r, send: send, kept: map[string]string{}}
}

// play returns the step's answer as JSON. It ends the scenario if there is none.
func (p *player) play(t *testing.T, step *recordedStep) json.RawMessage {
	t.Helper()
	got, err := p.answer(step)
	if err != nil {
		t.Fatalf("%s: %v", step.Send, err)
	}
	return oneLine(got)
}

func (p *player) answer(step *recordedStep) (answer, error) {
	reply, err := p.send(p.request(step))
	if err != nil {
		return answer{}, err
	}
	got := answer{Status: reply.Status}
	masked := Reply{Body: p.Mask(reply.Body)}
	if reply.Status >= http.StatusBadRequest {
		message, _ := masked.Field(cmp.Or(p.MessageField, "message")).(string)
		got.Message = cmp.Or(message, masked.Body)
		return got, nil
	}
	if step.Keep != "" {
		field := cmp.Or(p.IDField, "id")
		id, ok := reply.Field(field).(string)
		if !ok {
			return got, fmt.Errorf("the reply has no string %q to keep: %v", field, reply)
		}
		p.kept[step.Keep] = id
	}
	if step.Frames {
		if p.Frames == nil {
			return got, errors.New(`the step has "frames", and Recording.Frames is nil`)
		}
		stdout, stderr, err := p.Frames(reply.Body)
		got.Stdout, got.Stderr = p.Mask(stdout), p.Mask(stderr)
		return got, err
	}
	got.Fields = map[string]any{}
	for _, path := range step.Pick {
		got.Fields[path] = masked.Field(path)
	}
	return got, nil
}

// request fills in the kept ids, and escapes the query.
func (p *player) request(step *recordedStep) Request {
	line := step.Send
	for name, id := range p.kept {
		line = strings.ReplaceAll(line, "{"+name+"}", id)
	}
	method, target, _ := strings.Cut(line, " ")
	path, rawQuery, _ := strings.Cut(target, "?")
	if rawQuery != "" {
		query := url.Values{}
		for pair := range strings.SplitSeq(rawQuery, "&") {
			key, value, _ := strings.Cut(pair, "=")
			query.Add(key, value)
		}
		path += "?" + query.Encode()
	}
	return Request{Method: method, Path: path, Body: cmp.Or(step.Raw, string(step.Body))}
}
