package emulator

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/output"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/vfs"
)

// The admin page shows logs and files as text, and asks for them every second. So it gets
// only a log's end, and the content of only small files.
const (
	displayedLogLines = 5000
	displayedLogBytes = 1 << 20
	displayedFileSize = 4 << 10
)

type displayedLog struct {
	Bytes    int      `json:"bytes"`
	LastLine string   `json:"lastLine,omitempty"`
	Omitted  int      `json:"earlierBytesNotShown,omitempty"`
	Lines    []string `json:"lines,omitempty"`
}

func displayLog(log output.Log, whole bool) any {
	chunks := log.After(0)
	var shown displayedLog
	for _, chunk := range chunks {
		shown.Bytes += len(chunk.Data)
	}
	lines := 1
	if whole {
		lines = displayedLogLines
	}
	var text []byte
	for _, chunk := range output.Tail(chunks, lines) {
		text = append(text, chunk.Data[max(len(chunk.Data)-displayedLogBytes, 0):]...)
		text = text[max(len(text)-displayedLogBytes, 0):]
	}
	if trimmed := strings.TrimSuffix(string(text), "\n"); whole {
		shown.Omitted, shown.Lines = shown.Bytes-len(text), strings.Split(trimmed, "\n")
	} else {
		shown.LastLine = trimmed
	}
	return shown
}

type displayedTree struct {
	Bytes int64           `json:"bytes"`
	Count int             `json:"entries"`
	Files []displayedFile `json:"files,omitempty"`
}

type displayedFile struct {
	Path  string `json:"path"`
	Mode  string `json:"mode"`
	Owner string `json:"owner"`
	Bytes int64  `json:"bytes,omitempty"`
	Link  string `json:"link,omitempty"`
	Text  string `json:"text,omitempty"`
}

func displayTree(tree vfs.Tree, whole bool) any {
	all := tree.Files()
	shown := displayedTree{Bytes: tree.Size(), Count: len(all)}
	for i := 0; whole && i < len(all); i++ {
		f := all[i]
		file := displayedFile{Path: f.Path, Mode: f.Mode.String(), Owner: fmt.Sprint(f.UID, ":", f.GID), Bytes: f.Size(), Link: f.Link}
		if len(f.Data) <= displayedFileSize && utf8.Valid(f.Data) {
			file.Text = string(f.Data)
		}
		shown.Files = append(shown.Files, file)
	}
	return shown
}
