//go:build engine && compare

package emulator_test

import (
	"regexp"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/emulator/service/servicetest"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
)

// With -update, it records the engine's answers.
func TestARealEngineGivesTheSameAnswers(t *testing.T) {
	t.Parallel()
	e := docker.Default(t)
	if engine.Of(e).Emulated() {
		t.Fatal("the selected engine is the emulator")
	}
	service := servicetest.Real{
		Version: regexp.MustCompile(`^\d+\.\d+`).FindString(engine.Of(e).Info().ServerVersion),
		Open:    func(t *testing.T) servicetest.Sender { return openSandbox(t, e).send },
		Record:  *update,
	}
	t.Run("recorded", func(t *testing.T) { recordedAnswers.Compare(t, service) })
	t.Run("rules", func(t *testing.T) { rules.Compare(t, service) })
}
