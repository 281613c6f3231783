package zukhruf

import (
	"bytes"
	"flag"
	"io"
	"os"
	"reflect"
	"testing"
)

// inputLog lists the files and variables that a test binary reads, from which
// go test decides whether an earlier pass still holds.
type inputLog interface {
	StartTestLog(io.Writer)
	StopTestLog() error
}

// logInputs calls setup with the input log on. Package testing turns it on only for m.Run,
// so after an edit to migrations that setup reads, go test would report a cached pass.
// Call save after m.Run, to add what setup read to what the tests read.
//
// Package testing has no hook for this, so it is reached by reflection. If its field
// moves, setup's reads are not logged, as in any TestMain, and a test of this package
// fails.
func logInputs(m *testing.M, setup func()) (save func() error) {
	file, log := flag.Lookup("test.testlogfile"), inputLogOf(m)
	if file == nil || file.Value.String() == "" || log == nil {
		setup()
		return func() error { return nil }
	}
	var early bytes.Buffer
	log.StartTestLog(&early)
	setup()
	_ = log.StopTestLog() // writing to a buffer never fails
	return func() error {
		later, err := os.ReadFile(file.Value.String())
		if err != nil {
			return err
		}
		return os.WriteFile(file.Value.String(), append(early.Bytes(), later...), 0o600)
	}
}

func inputLogOf(m *testing.M) inputLog {
	field := reflect.ValueOf(m).Elem().FieldByName("deps")
	if !field.IsValid() {
		return nil
	}
	log, _ := reflect.TypeAssert[inputLog](reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem())
	return log
}
