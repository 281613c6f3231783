package proctree

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// system is the job object that holds the tree. This process has the only handle to it.
type system struct {
	program *os.Process

	mu  sync.Mutex
	job windows.Handle // 0 once the tree has been stopped
}

// Start starts a program, with its standard output and error going to output. The caller
// may close output afterwards.
func Start(_ context.Context, spec Spec, output *os.File) (*Tree, error) {
	if spec.User != nil {
		return nil, errors.New("a program cannot be run as another user on Windows")
	}
	job, err := newJob()
	if err != nil {
		return nil, fmt.Errorf("making a job object: %w", err)
	}
	cmd := exec.Command(spec.Path, spec.Args...)
	cmd.Env = append([]string{}, spec.Env...) // nil would mean this process's own
	cmd.Dir, cmd.Stdout, cmd.Stderr = spec.Dir, output, output
	// It starts suspended, so that it has no children before it is in the job.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP}
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, windows.CloseHandle(job))
	}
	if err := resumeInJob(cmd.Process, job); err != nil {
		_ = cmd.Process.Kill() // err is the cause to report
		_ = cmd.Wait()
		return nil, errors.Join(fmt.Errorf("putting the program in a job object: %w", err), windows.CloseHandle(job))
	}
	t := &Tree{PID: cmd.Process.Pid, exited: make(chan struct{}), system: system{program: cmd.Process, job: job}}
	go func() {
		defer close(t.exited)
		if err := cmd.Wait(); cmd.ProcessState == nil {
			t.err = err
		}
		t.status.Code = cmd.ProcessState.ExitCode()
	}()
	return t, nil
}

func newJob() (windows.Handle, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return 0, err
	}
	limits := new(windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION)
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	var pinned runtime.Pinner // the call takes the address as an integer
	pinned.Pin(limits)
	defer pinned.Unpin()
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(limits)), uint32(unsafe.Sizeof(*limits))); err != nil {
		return 0, errors.Join(err, windows.CloseHandle(job))
	}
	return job, nil
}

// ntResumeProcess is used because os/exec closes the thread handle that ResumeThread needs.
var ntResumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

func resumeInJob(program *os.Process, job windows.Handle) (err error) {
	handleErr := program.WithHandle(func(handle uintptr) {
		if err = windows.AssignProcessToJobObject(job, windows.Handle(handle)); err != nil {
			return
		}
		if status, _, _ := ntResumeProcess.Call(handle); status != 0 {
			err = windows.NTStatus(status)
		}
	})
	return errors.Join(handleErr, err)
}

// signal sends SIGINT and SIGTERM as Ctrl-Break, which a Go program receives as os.Interrupt.
func (t *Tree) signal(sig syscall.Signal) (err error) {
	if sig != syscall.SIGINT && sig != syscall.SIGTERM {
		return t.program.Signal(sig)
	}
	// While the handle is open, the id of the program's group cannot be reused.
	if t.program.WithHandle(func(uintptr) { err = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(t.PID)) }) != nil {
		return os.ErrProcessDone
	}
	return err
}

// Stop sends Ctrl-Break to the program's group, and ends the processes that are left after
// grace. It returns when all are gone, and may be repeated. If ctx ends first, the rest of
// grace is cut short.
func (t *Tree) Stop(ctx context.Context, grace time.Duration) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.job == 0 {
		return nil
	}
	if t.signal(syscall.SIGTERM) == nil { // it fails if there is no console
		t.awaitEmpty(ctx, grace)
	}
	if err := windows.TerminateJobObject(t.job, 128+uint32(syscall.SIGKILL)); err != nil {
		return err
	}
	if !t.awaitEmpty(context.Background(), killTimeout) {
		return errors.New("some of the program's processes could not be killed")
	}
	<-t.exited
	job := t.job
	t.job = 0
	return windows.CloseHandle(job)
}

// jobAccounting is JOBOBJECT_BASIC_ACCOUNTING_INFORMATION.
type jobAccounting struct {
	_               [4]int64
	_, _            uint32
	activeProcesses uint32
	_               uint32
}

// awaitEmpty reports whether the job's last process ended in time.
func (t *Tree) awaitEmpty(ctx context.Context, timeout time.Duration) bool {
	info := new(jobAccounting)
	var pinned runtime.Pinner // the call takes the address as an integer
	pinned.Pin(info)
	defer pinned.Unpin()
	for deadline := time.Now().Add(timeout); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation, uintptr(unsafe.Pointer(info)), uint32(unsafe.Sizeof(*info)), nil)
		if err == nil && info.activeProcesses == 0 {
			return true
		}
	}
	return false
}
