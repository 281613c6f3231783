package emulator

import (
	"bytes"
	"cmp"
	"io"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/output"
)

// connect gives the process its output streams. sink owns the data that it gets.
func (p *Process) connect(terminal bool, sink func(output.Stream, []byte) error) {
	p.Stdout, p.Stderr = outlet{p, output.Stdout, terminal, sink}, outlet{p, output.Stderr, terminal, sink}
}

type outlet struct {
	process  *Process
	stream   output.Stream
	terminal bool
	sink     func(output.Stream, []byte) error
}

// maxWrite bounds the copy that one step of a write holds.
const maxWrite = 256 << 10

func (o outlet) Write(data []byte) (n int, err error) {
	for n < len(data) {
		piece := data[n:min(n+maxWrite, len(data))]
		if err := o.process.run.proceed(o.process.ctx); err != nil {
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

type pausable struct {
	process *Process
	input   io.Reader
}

func (r pausable) Read(buffer []byte) (int, error) {
	n, err := r.input.Read(buffer)
	return n, cmp.Or(r.process.run.proceed(r.process.ctx), err)
}
