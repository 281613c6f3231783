package process

import (
	"context"
	"io"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/fixture/logtail"
	"github.com/zukhruf-testing/zukhruf/internal/sys/crash"
	"github.com/zukhruf-testing/zukhruf/internal/sys/scratch"
)

// tail returns the last lines of an output file, after the offset from. It is used to explain
// another failure, so it ignores its own.
func tail(file *os.File, from int64) string {
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	from = max(from, info.Size()-logtail.MaxBytes)
	text, _ := io.ReadAll(io.NewSectionReader(file, from, info.Size()-from))
	return logtail.LastLines(string(text))
}

// follow copies an output file to w, from an offset, until ctx ends or a write fails. It reads
// once more after ctx has ended, so that it sees the last lines of a program that has exited.
func follow(ctx context.Context, w io.Writer, file *os.File, from int64) error {
	for reader := io.NewSectionReader(file, from, math.MaxInt64-from); ; time.Sleep(2 * time.Millisecond) {
		ended := ctx.Err() != nil
		if _, err := io.Copy(w, reader); err != nil || ended {
			return err
		}
	}
}

func init() { crash.Declare[programOutput]() }

// programOutput is what the crash reporter needs to show a program's last output.
type programOutput struct{ Name, Path string }

func (o programOutput) Protect() func() { return scratch.DelayRemoval(filepath.Dir(o.Path)) }

func (o programOutput) AfterCrash(context.Context) (string, error) {
	file, err := os.Open(o.Path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return logtail.Report(o.Name, tail(file, 0)), nil
}
