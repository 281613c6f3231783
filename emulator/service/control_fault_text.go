package service

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
)

// parseFault reads the short forms of a rule, for a header or a flag.
func parseFault(text string) (f Fault, err error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{") {
		return f, decodeStrict([]byte(text), &f)
	}
	for pair := range strings.SplitSeq(text, ";") {
		key, value, hasValue := strings.Cut(pair, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if _, notNumber := strconv.Atoi(key); !hasValue {
			switch {
			case key == "":
				continue
			case notNumber == nil:
				key, value = "status", key
			case key == "drop":
				value = "true"
			default:
				key, value = "preset", key
			}
		}
		if err := f.set(key, value); err != nil {
			return f, badRequest("invalid fault %s: %w", key, err)
		}
	}
	return f, nil
}

func (f *Fault) set(key, value string) (err error) {
	switch key {
	case "status":
		f.Status, err = strconv.Atoi(value)
	case "delay":
		f.Delay, err = parseDuration(value)
	case "jitter":
		f.Jitter, err = parseDuration(value)
	case "timeout":
		f.Timeout, err = parseDuration(value)
	case "drop":
		f.Drop, err = strconv.ParseBool(value)
	case "truncate":
		err = parseInto(&f.Truncate, value, strconv.Atoi)
	case "effect":
		f.Effect = value
	case "preset":
		f.Preset = value
	case "body":
		if f.Body = json.RawMessage(value); !json.Valid(f.Body) {
			f.Body, err = json.Marshal(value)
		}
	default:
		name, ok := strings.CutPrefix(key, "header.")
		if !ok {
			return errors.New("unknown key")
		}
		if f.Headers == nil {
			f.Headers = map[string]string{}
		}
		f.Headers[name] = value
	}
	return err
}
