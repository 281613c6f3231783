package spec

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

var (
	logDrivers = strings.Fields("none json-file local journald syslog gelf fluentd awslogs splunk gcplogs")
	// jsonFileOptions begins with the options that every driver takes.
	jsonFileOptions = strings.Fields(`mode max-buffer-size cache-disabled cache-max-size cache-max-file cache-compress
		max-file max-size compress labels labels-regex env env-regex tag`)
)

// ValidateLogging checks the driver's name, and the options of the default driver.
func ValidateLogging(c container.LogConfig) error {
	if c.Type == "none" {
		return nil
	}
	mode := container.LogMode(c.Config["mode"])
	_, buffered := c.Config["max-buffer-size"]
	if err := cmp.Or(
		rule(mode != "" && mode != container.LogModeBlocking && mode != container.LogModeNonBlock, "logger: logging mode not supported: %s", mode),
		rule(buffered && mode != container.LogModeNonBlock, "logger: max-buffer-size option is only supported with 'mode=non-blocking'"),
		rule(!slices.Contains(logDrivers, c.Type), "logger: no log driver named '%s' is registered", c.Type),
	); err != nil || c.Type != "json-file" || len(c.Config) == 0 {
		return err
	}
	for _, option := range slices.Sorted(maps.Keys(c.Config)) {
		if !slices.Contains(jsonFileOptions, option) {
			return refusal.Invalid("unknown log opt '%s' for json-file log driver", option)
		}
	}
	return nil
}

// ValidateSecurity checks the form of security options. The engine does not
// classify these errors, so they are 500s.
func ValidateSecurity(options []string) error {
	for _, option := range options {
		key, value, ok := strings.Cut(option, "=")
		if !ok {
			key, value, ok = strings.Cut(option, ":")
		}
		isSwitch := key == "no-new-privileges" || key == "writable-cgroups"
		_, notBool := strconv.ParseBool(value)
		switch {
		case !ok && (isSwitch || key == "disable"):
		case !ok:
			return refusal.Failed("invalid --security-opt 1: %q", option)
		case isSwitch && notBool != nil, !isSwitch && key != "label" && key != "apparmor" && key != "seccomp":
			return refusal.Failed("invalid --security-opt 2: %q", option)
		}
	}
	return nil
}
