package service

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// withJSON calls use with v as JSON. The bytes are valid only during that call.
func withJSON(v any, use func([]byte)) error {
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Cap() <= 4<<20 { // a busy pool would hold on to a large buffer for ever
			buffers.Put(buffer)
		}
	}()
	buffer.Reset()
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return fmt.Errorf("encoding the reply: %w", err)
	}
	use(buffer.Bytes())
	return nil
}

func decodeStrict(data []byte, v any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(v); err != nil {
		if _, ours := errors.AsType[*Error](err); ours {
			return err
		}
		return badRequest("invalid JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return badRequest("invalid JSON: there is more after the value")
	}
	return nil
}

// parseDuration takes milliseconds, a number of days such as 2d, or Go's form.
func parseDuration(text string) (time.Duration, error) {
	number, unit := text, time.Millisecond
	if days, ok := strings.CutSuffix(text, "d"); ok {
		number, unit = days, 24*time.Hour
	}
	if n, err := strconv.ParseFloat(number, 64); err == nil && math.Abs(n*float64(unit)) < math.MaxInt64 {
		return time.Duration(math.Round(n * float64(unit))), nil
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, badRequest("invalid duration %q: give milliseconds, or a number with ms, s, m, h or d", text)
	}
	return d, nil
}

// parseInstant takes milliseconds since the epoch, RFC 3339 or a date.
func parseInstant(text string) (time.Time, error) {
	if ms, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.UnixMilli(ms).UTC(), checkInstant(time.UnixMilli(ms))
	}
	for _, format := range []string{time.RFC3339Nano, time.DateOnly} {
		if t, err := time.Parse(format, text); err == nil {
			return t.UTC(), checkInstant(t)
		}
	}
	return time.Time{}, badRequest("invalid instant %q: give epoch milliseconds or RFC 3339", text)
}

// jsonText returns a JSON string's text, or any other value as it is written.
func jsonText(data []byte) string {
	var text string
	if json.Unmarshal(data, &text) != nil {
		return string(data)
	}
	return text
}

// millis is a duration in JSON. It is written as milliseconds, and read by
// parseDuration.
type millis time.Duration

func (m millis) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, float64(m)/float64(time.Millisecond), 'f', -1, 64), nil
}

func (m *millis) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	d, err := parseDuration(jsonText(data))
	*m = millis(d)
	return err
}

// instant is a time in JSON, which is read by parseInstant.
type instant time.Time

func (i *instant) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	t, err := parseInstant(jsonText(data))
	*i = instant(t)
	return err
}

// MarshalJSON writes the clock as the admin routes do.
func (c Clock) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Now         int64     `json:"now"`
		ISO         time.Time `json:"iso"`
		Frozen      bool      `json:"frozen"`
		Offset      int64     `json:"offsetMs"`
		AutoAdvance millis    `json:"autoAdvanceMs"`
	}{c.Now.UnixMilli(), c.Now, c.Frozen, c.Offset.Milliseconds(), millis(c.AutoAdvance)})
}

// UnmarshalJSON reads what MarshalJSON writes. Of "now" and "iso", one is enough.
func (c *Clock) UnmarshalJSON(data []byte) error {
	var wire struct {
		Now, ISO                instant
		Frozen                  bool
		OffsetMs, AutoAdvanceMs millis
	}
	if err := decodeStrict(data, &wire); err != nil {
		return err
	}
	*c = Clock{time.Time(cmp.Or(wire.ISO, wire.Now)), wire.Frozen, time.Duration(wire.OffsetMs), time.Duration(wire.AutoAdvanceMs)}
	return nil
}

// MarshalJSON writes the body of POST /clock.
func (c ClockChange) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Reset       bool      `json:"reset,omitempty"`
		Freeze      *bool     `json:"freeze,omitempty"`
		Set         time.Time `json:"set,omitzero"`
		Advance     millis    `json:"advance,omitempty"`
		AutoAdvance *millis   `json:"autoAdvance,omitempty"`
	}{c.Reset, c.Freeze, c.Set, millis(c.Advance), (*millis)(c.AutoAdvance)})
}

// UnmarshalJSON reads the body of POST /clock.
func (c *ClockChange) UnmarshalJSON(data []byte) error {
	var wire struct {
		Reset          bool
		Now, Set       instant
		Advance        millis
		Frozen, Freeze *bool
		AutoAdvance    *millis
	}
	if err := decodeStrict(data, &wire); err != nil {
		return err
	}
	*c = ClockChange{
		Reset: wire.Reset, Freeze: cmp.Or(wire.Freeze, wire.Frozen), Set: time.Time(cmp.Or(wire.Set, wire.Now)),
		Advance: time.Duration(wire.Advance), AutoAdvance: (*time.Duration)(wire.AutoAdvance),
	}
	return nil
}

// byteSize is a number of bytes as a flag's value and in messages, such as 512MiB.
type byteSize int64

var byteUnits = []string{"B", "KiB", "MiB", "GiB"}

func (b byteSize) String() string {
	unit := 0
	for ; b != 0 && b%1024 == 0 && unit < len(byteUnits)-1; unit++ {
		b /= 1024
	}
	return strconv.FormatInt(int64(b), 10) + byteUnits[unit]
}

func (b *byteSize) Set(text string) error {
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := slices.Index(byteUnits, cmp.Or(text[len(digits):], "B"))
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || unit < 0 || n <= 0 || n > 1<<60>>(10*unit) {
		return errors.New("give a whole number above 0, alone or with KiB, MiB or GiB")
	}
	*b = byteSize(n << (10 * unit))
	return nil
}

func parseSeed(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) }

// parseInto sets an optional value from its text.
func parseInto[T any](target **T, text string, parse func(string) (T, error)) error {
	value, err := parse(text)
	*target = &value
	return err
}

// ensure returns *p, after setting it to a new zero value if it is nil.
func ensure[T any](p **T) *T {
	if *p == nil {
		*p = new(T)
	}
	return *p
}
