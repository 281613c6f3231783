package engine

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
)

// PlatformVariable names the Docker CLI's variable for the platform of pulls,
// containers and builds that ask for none.
const PlatformVariable = "DOCKER_DEFAULT_PLATFORM"

// Platform parses a platform such as linux/amd64. If given is empty, it returns
// the one in [PlatformVariable], or else nil, which leaves the choice to the engine.
func Platform(given string) (*ocispec.Platform, error) {
	if given != "" {
		return parsePlatform("the Platform", given)
	}
	// The CLI also takes an operating system or an architecture alone.
	switch text := os.Getenv(PlatformVariable); {
	case text == "" || text == "linux":
		return nil, nil
	case slices.Contains(commonArchitectures, architectureOf(text)):
		return parsePlatform(PlatformVariable, "linux/"+text)
	default:
		return parsePlatform(PlatformVariable, text)
	}
}

func parsePlatform(source, text string) (*ocispec.Platform, error) {
	parts := strings.Split(text, "/")
	if len(parts) < 2 || len(parts) > 3 || slices.Contains(parts, "") {
		return nil, fmt.Errorf("%s %q is not os/architecture, such as linux/amd64", source, text)
	}
	return &ocispec.Platform{OS: parts[0], Architecture: parts[1], Variant: strings.Join(parts[2:], "")}, nil
}

// commonArchitectures are those that an engine may be able to emulate, in the
// order in which they are tried for an image that lacks the engine's own.
var commonArchitectures = []string{"amd64", "arm64"}

// architectureAliases maps the other spellings that engines accept to the one that images
// use.
var architectureAliases = map[string]string{"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64", "i386": "386", "armhf": "arm", "armel": "arm", "armv7l": "arm", "armv6l": "arm", "i686": "386"}

func architectureOf(spelling string) string {
	spelling = strings.ToLower(spelling)
	return cmp.Or(architectureAliases[spelling], spelling)
}

// foreignPlatforms returns the common platforms other than the engine's own.
func (e *Engine) foreignPlatforms() (platforms []ocispec.Platform) {
	for _, architecture := range commonArchitectures {
		if !e.Native(architecture) {
			platforms = append(platforms, ocispec.Platform{OS: "linux", Architecture: architecture})
		}
	}
	return platforms
}

// Native reports whether an image's architecture is the engine's own.
func (e *Engine) Native(architecture string) bool { return architecture == e.Architecture() }

// Architecture returns the engine's own architecture, as images spell it.
func (e *Engine) Architecture() string { return architectureOf(e.info.Architecture) }
