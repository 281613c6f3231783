package servicetest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

// recordingFile is the content of [Recording.File].
type recordingFile struct {
	Version   string // of the service whose answers are the steps' Want
	Scenarios []struct {
		Name  string
		Steps []*recordedStep
	}
}

// recordedStep keeps its answers as they were written, so that recording again
// changes only the lines whose answers have changed.
type recordedStep struct {
	Send         string                       `json:"send"`
	Body         json.RawMessage              `json:"body,omitempty"`
	Raw          string                       `json:"raw,omitempty"`
	Keep         string                       `json:"keep,omitempty"`
	Pick         []string                     `json:"pick,omitempty"`
	Frames       bool                         `json:"frames,omitempty"`
	Want         json.RawMessage              `json:"want,omitempty"`
	EmulatorOnly string                       `json:"emulatorOnly,omitempty"`
	Differs      map[string]versionDifference `json:"differs,omitempty"`
}

type versionDifference struct {
	Why  string          `json:"why"`
	Want json.RawMessage `json:"want"`
}

func readRecording(path string) (*recordingFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	var file recordingFile
	if err := decoder.Decode(&file); err != nil {
		return nil, err
	}
	if file.Version == "" || len(file.Scenarios) == 0 {
		return nil, errors.New(`it needs a "version" and "scenarios"`)
	}
	return &file, nil
}

// write stores the file with one step on each line.
func (f *recordingFile) write(path string) error {
	var scenarios []string
	for _, scenario := range f.Scenarios {
		var steps []string
		for _, step := range scenario.Steps {
			steps = append(steps, "    "+string(oneLine(step)))
		}
		scenarios = append(scenarios, fmt.Sprintf("  {\"name\": %s, \"steps\": [\n%s\n  ]}", oneLine(scenario.Name), strings.Join(steps, ",\n")))
	}
	text := fmt.Sprintf("{\"version\": %s, \"scenarios\": [\n%s\n]}\n", oneLine(f.Version), strings.Join(scenarios, ",\n"))
	return os.WriteFile(path, []byte(text), 0o644)
}

// oneLine encodes v with a space after each colon and comma.
func oneLine(v any) json.RawMessage {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "\t")
	_ = encoder.Encode(v) // every value here was decoded from JSON
	return json.RawMessage(strings.NewReplacer(",\n", ", ", "\n", "", "\t", "").Replace(text.String()))
}
