package engine

import (
	"testing"

	"github.com/moby/moby/api/types/system"
)

func TestDockerDesktopIsRecognisedByEitherName(t *testing.T) {
	for name, want := range map[string]bool{"Docker Desktop": true, "Docker Desktop (containerized)": true, "Alpine Linux v3.22 (containerized)": false} {
		if got := (&Engine{info: system.Info{OperatingSystem: name}}).desktop(); got != want {
			t.Errorf("%q is Docker Desktop: got %v, want %v", name, got, want)
		}
	}
}
