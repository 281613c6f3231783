package emulator_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/moby/moby/api/pkg/stdcopy"

	"github.com/zukhruf-testing/zukhruf/emulator"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
)

var (
	recordedAnswers = recording("testdata/engine-29.json")
	// The rules' answers were not recorded. They follow the engine's source.
	rules = recording("testdata/rules.json")

	fullID = regexp.MustCompile(`[0-9a-f]{64}`)
)

func recording(file string) servicetest.Recording {
	return servicetest.Recording{
		File:    file,
		IDField: "Id",
		Mask:    func(text string) string { return fullID.ReplaceAllString(text, "<id>") },
		Frames: func(body string) (string, string, error) {
			var stdout, stderr strings.Builder
			_, err := stdcopy.StdCopy(&stdout, &stderr, strings.NewReader(body))
			return stdout.String(), stderr.String(), err
		},
	}
}

func openEmulator(t *testing.T) servicetest.Sender {
	d := start(t, emulator.Options{})
	d.must("POST /images/create?fromImage=oracle&tag=1", "")
	return func(request servicetest.Request) (servicetest.Reply, error) {
		r := d.send(request.Method+" "+request.Path, request.Body)
		return servicetest.Reply{Status: r.status, Header: r.header, Body: r.body}, nil
	}
}

func TestAnswersAreThoseRecordedFromARealEngine(t *testing.T) {
	t.Parallel()
	recordedAnswers.Replay(t, openEmulator)
}

func TestAnswersFollowTheEnginesRules(t *testing.T) {
	t.Parallel()
	rules.Replay(t, openEmulator)
}
