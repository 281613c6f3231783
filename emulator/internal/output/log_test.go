package output_test

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"pgregory.net/rapid"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/output"
)

func TestTailAndTimestampsIgnoreHowWritesWereSplit(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		writes := rapid.SliceOf(rapid.StringMatching(`[a\n]{1,6}`)).Draw(t, "writes")
		n := rapid.IntRange(0, 8).Draw(t, "tail")
		var chunks []output.Chunk
		for _, data := range writes {
			chunks = append(chunks, output.Chunk{At: time.Unix(1, 0), Stream: output.Stdout, Data: []byte(data)})
		}
		var wire, got, want bytes.Buffer
		printer := output.Printer{Stdout: true, Timestamps: true}
		if err := printer.Print(&wire, output.Tail(chunks, n)); err != nil {
			t.Fatal(err)
		}
		if _, err := stdcopy.StdCopy(&got, nil, &wire); err != nil {
			t.Fatal(err)
		}
		lines := slices.Collect(strings.Lines(strings.Join(writes, "")))
		for _, line := range lines[max(0, len(lines)-n):] {
			want.WriteString("1970-01-01T00:00:01.000000000Z " + line)
		}
		if got.String() != want.String() {
			t.Fatalf("got %q, want %q", &got, &want)
		}
	})
}
