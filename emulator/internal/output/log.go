package output

import (
	"bufio"
	"bytes"
	"io"
	"time"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/chain"
)

// Limit returns the total [Chunk.Weight] at which a log drops its older half, given
// the emulator's memory limit. A checkpoint may hold as much again, and other
// containers must still have room.
func Limit(memory int64) int { return int(min(memory/4, 1<<30)) }

// Log is a container's output, over all its runs.
type Log = chain.List[Chunk]

// Chunk is one write of a process.
type Chunk struct {
	At     time.Time `json:"at"`
	Stream Stream    `json:"stream"`
	Data   []byte    `json:"data"`
}

// Weight is about the memory that the chunk takes in a [Log].
func (c Chunk) Weight() int { return cap(c.Data) + 96 }

// Tail returns the chunks that hold the last n lines. As on the engine, the
// lines of both streams count, whichever are shown.
func Tail(chunks []Chunk, n int) []Chunk {
	if n == 0 {
		return nil
	}
	for i := len(chunks) - 1; i >= 0; i-- {
		data := chunks[i].Data
		end := len(data)
		if end > 0 && (i == len(chunks)-1 || chunks[i+1].Stream != chunks[i].Stream) && data[end-1] != '\n' {
			// An unfinished line ends here, for the purpose of counting.
			if n--; n < 0 {
				return chunks[i+1:]
			}
		}
		for {
			if end = bytes.LastIndexByte(data[:end], '\n'); end < 0 {
				break
			}
			if n--; n < 0 {
				first := chunks[i]
				first.Data = data[end+1:]
				return append([]Chunk{first}, chunks[i+1:]...)
			}
		}
	}
	return chunks
}

// Printer writes chunks as the logs operation does: a frame for each line.
type Printer struct {
	Stdout, Stderr bool
	Timestamps     bool
	Details        string    // goes before each line, after the timestamp
	Raw            bool      // no frames, for a terminal
	Since, Until   time.Time // zero for no bound

	midLine [Stderr + 1]bool
}

// maxLine is where the engine splits a long line.
const maxLine = 16 << 10

// Print writes the selected chunks to w. Later calls continue the same output.
func (p *Printer) Print(w io.Writer, chunks []Chunk) error {
	out := bufio.NewWriterSize(w, 2*maxLine)
	for _, c := range chunks {
		selected := c.Stream == Stdout && p.Stdout || c.Stream == Stderr && p.Stderr
		if !selected || c.At.Before(p.Since) || !p.Until.IsZero() && c.At.After(p.Until) {
			continue
		}
		var stamp string
		if p.Timestamps {
			stamp = c.At.UTC().Format("2006-01-02T15:04:05.000000000Z07:00 ")
		}
		for rest := c.Data; len(rest) > 0; {
			line := rest[:min(len(rest), maxLine)]
			if end := bytes.IndexByte(line, '\n'); end >= 0 {
				line = line[:end+1]
			}
			rest = rest[len(line):]
			prefix := stamp + p.Details
			if p.midLine[c.Stream] {
				prefix = ""
			}
			p.midLine[c.Stream] = line[len(line)-1] != '\n'
			head := out.AvailableBuffer()
			if !p.Raw {
				head = AppendHeader(head, c.Stream, len(prefix)+len(line))
			}
			_, _ = out.Write(append(head, prefix...)) // the next write returns the same error
			if _, err := out.Write(line); err != nil {
				return err
			}
		}
	}
	return out.Flush()
}
