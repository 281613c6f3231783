package emulator

import (
	"bytes"
	"cmp"
	"io"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/output"
)

// setOutput sets the process's Stdout and Stderr, which pass what is written to
// sink. sink may keep the slices that it gets.
func (p *Process) setOutput(terminal bool, sink func(output.Stream, []byte) error) {
	p.Stdout, p.Stderr = outputWriter{p, output.Stdout, terminal, sink}, outputWriter{p, output.Stderr, terminal, sink}
}

// outputWriter is a process's Stdout or Stderr. A write blocks while the container is
// paused.
type outputWriter struct {
	process  *Process
	stream   output.Stream
	terminal bool
	sink     func(output.Stream, []byte) error
}

// maxWrite is the size of the pieces in which a large write is copied.
const maxWrite = 256 << 10

func (o outputWriter) Write(data []byte) (n int, err error) {
	for n < len(data) {
		piece := data[n:min(n+maxWrite, len(data))]
		if err := o.process.run.waitUntilUnpaused(o.process.ctx); err != nil {
			return n, err
		}
		if o.terminal {
			err = o.sink(output.Stdout, bytes.ReplaceAll(piece, []byte("\n"), []byte("\r\n")))
		} else {
			err = o.sink(o.stream, bytes.Clone(piece))
		}
		if err != nil {
			return n, err
		}
		n += len(piece)
	}
	return n, nil
}

// inputReader is a process's Stdin. A read does not return while the container is
// paused.
type inputReader struct {
	process *Process
	input   io.Reader
}

func (r inputReader) Read(buffer []byte) (int, error) {
	n, err := r.input.Read(buffer)
	return n, cmp.Or(r.process.run.waitUntilUnpaused(r.process.ctx), err)
}
