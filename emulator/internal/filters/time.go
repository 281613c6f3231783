package filters

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
)

// Timestamp reads Unix seconds with an optional fraction. Empty text gives the zero time.
func Timestamp(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	whole, fraction, hasFraction := strings.Cut(text, ".")
	seconds, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || !hasFraction {
		return time.Unix(seconds, 0), err
	}
	if _, err := strconv.ParseInt(fraction, 10, 64); err != nil {
		return time.Time{}, err
	}
	nanoseconds, err := strconv.ParseInt((fraction + "000000000")[:9], 10, 64)
	return time.Unix(seconds, nanoseconds), err
}

// Instant reads a duration before now, a date with an optional time, or a [Timestamp].
func Instant(text string, now time.Time) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil && text != "0" {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15", time.DateOnly} {
		for _, zone := range []string{"Z07:00", ""} {
			if at, err := time.Parse(layout+zone, text); err == nil {
				return at, nil
			}
		}
	}
	at, err := Timestamp(text)
	if err != nil {
		return at, fmt.Errorf("failed to parse value as time or duration: %q", text)
	}
	return at, nil
}

// Prunable returns the filter that all prune operations apply: "label",
// "label!" and "until".
func (s Set) Prunable(now time.Time) (func(created time.Time, labels map[string]string) bool, error) {
	var until time.Time
	if values := s["until"]; len(values) > 1 {
		return nil, refusal.Invalid("more than one until filter specified")
	} else if len(values) == 1 {
		var err error
		if until, err = Instant(values[0], now); err != nil {
			return nil, refusal.Invalid("%v", err)
		}
	}
	return func(created time.Time, labels map[string]string) bool {
		return (until.IsZero() || !created.After(until)) && s.Labels(labels)
	}, nil
}
