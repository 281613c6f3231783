package spec

import (
	"regexp"
	"slices"
	"strings"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

var (
	platformPart  = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	systems       = strings.Fields("aix android darwin dragonfly freebsd illumos ios js linux netbsd openbsd plan9 solaris windows")
	architectures = strings.Fields("386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x wasm")
	aliases       = map[string]string{"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64", "i386": "386"}
)

// ParsePlatform returns text as os/architecture[/variant]. Empty text stays empty.
func ParsePlatform(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	parts := strings.SplitN(strings.ToLower(text), "/", 4)
	for i, part := range parts {
		if !platformPart.MatchString(part) {
			return "", refusal.Invalid("%q is an invalid component of %q: platform specifier component must match %q: invalid argument", part, text, platformPart)
		}
		if alias, ok := aliases[part]; ok {
			parts[i] = alias
		}
	}
	switch {
	case len(parts) > 3:
		return "", refusal.Invalid("%q: cannot parse platform specifier: invalid argument", text)
	case len(parts) > 1:
		return strings.Join(parts, "/"), nil
	case slices.Contains(systems, parts[0]):
		return parts[0] + "/amd64", nil
	case slices.Contains(architectures, parts[0]):
		return "linux/" + parts[0], nil
	}
	return "", refusal.Invalid("%q: unknown operating system or architecture: invalid argument", text)
}

// SamePlatform compares parsed platforms. One with no variant matches any.
func SamePlatform(a, b string) bool {
	return a == b || strings.HasPrefix(a, b+"/") || strings.HasPrefix(b, a+"/")
}
