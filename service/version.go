package service

import (
	"context"
	"fmt"
	"regexp"
	"strings"
)

// Versioned is an [Admin] that can tell its server's version, for Options.MajorVersion.
type Versioned interface {
	// Version returns a text such as "7.0.14".
	Version(ctx context.Context) (string, error)
}

var versionedImage = regexp.MustCompile(`^(?:.*/)?([^/:]+):(\d+)[^/]*$`)

// MajorVersion returns the number that starts an image's tag, if the image has that name in
// any registry. For "mongo:7.0" and "mongo" it returns "7". It returns "" for another image,
// whose tags may mean something else.
func MajorVersion(image, name string) string {
	if match := versionedImage.FindStringSubmatch(image); match != nil && match[1] == name {
		return match[2]
	}
	return ""
}

// requireVersion keeps a test from running silently on another version than it asked for.
func (o Options) requireVersion(ctx context.Context, admin Admin) error {
	if o.MajorVersion == "" {
		return nil
	}
	versioned, ok := admin.(Versioned)
	if !ok {
		return fmt.Errorf("Options.MajorVersion is set, but %T has no Version method", admin)
	}
	version, err := versioned.Version(ctx)
	if err != nil {
		return fmt.Errorf("asking for the existing server's version: %w", err)
	}
	if major, _, _ := strings.Cut(version, "."); major != o.MajorVersion {
		return fmt.Errorf("Options.Image %s asks for version %s, and the existing server is version %s", o.Server.Image, o.MajorVersion, version)
	}
	return nil
}
