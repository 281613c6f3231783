// Package probe is the program that the fixture tests run in containers: as a
// Program on the emulator, and as a from-scratch image on a real engine.
//
// Its arguments are a script: steps, separated by "+", that run in order.
package probe

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// System is what the program needs of its container.
type System struct {
	Args           []string // without the program's name
	Getenv         func(string) string
	Hostname       string
	User, Dir      string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Signals        <-chan os.Signal
	ReadFile       func(string) ([]byte, error)
	WriteFile      func(string, []byte, fs.FileMode) error
	MkdirAll       func(string, fs.FileMode) error
	Stat           func(string) (fs.FileInfo, error)
	Listen         func(port int) (net.Listener, error)
	ListenPacket   func(port int) (net.PacketConn, error)
	Dial           func(ctx context.Context, network, address string) (net.Conn, error)
}

// Run runs the script and returns the exit code. A step that fails gives 1.
func Run(ctx context.Context, s System) int {
	for script := range strings.SplitSeq(strings.Join(s.Args, "\x00"), "\x00+\x00") {
		step := append(strings.Split(script, "\x00"), "", "")
		if step[0] == "exit" {
			return number(step[1])
		}
		if err := s.step(ctx, step[0], step[1], step[2]); err != nil {
			fmt.Fprintln(s.Stderr, err)
			return 1
		}
	}
	return 0
}

func number(text string) int {
	n, _ := strconv.Atoi(text) // a bad one is 0, which fails the test that gave it
	return n
}

func (s System) step(ctx context.Context, verb, a, b string) (err error) {
	switch verb {
	case "say":
		_, err = fmt.Fprintln(s.Stdout, a)
	case "warn":
		_, err = fmt.Fprintln(s.Stderr, a)
	case "flood":
		_, err = s.Stdout.Write(bytes.Repeat([]byte(b), number(a)))
	case "getenv":
		_, err = fmt.Fprintln(s.Stdout, s.Getenv(a))
	case "whereami":
		_, err = fmt.Fprintln(s.Stdout, s.Hostname, s.User, s.Dir)
	case "copy":
		_, err = io.Copy(s.Stdout, s.Stdin)
	case "read":
		var content []byte
		if content, err = s.ReadFile(a); err == nil {
			_, err = s.Stdout.Write(content)
		}
	case "mode":
		var info fs.FileInfo
		if info, err = s.Stat(a); err == nil {
			_, err = fmt.Fprintf(s.Stdout, "%o\n", info.Mode().Perm())
		}
	case "write":
		err = s.WriteFile(a, []byte(b), 0o644)
	case "mkdir":
		err = s.MkdirAll(a, 0o755)
	case "await":
		for _, err = s.Stat(a); err != nil && ctx.Err() == nil; _, err = s.Stat(a) {
			time.Sleep(5 * time.Millisecond)
		}
	case "http":
		err = s.serveHTTP(number(a), b)
	case "listen":
		err = listenSilently(a, b)
	case "udp":
		err = s.echoUDP(number(a))
	case "get":
		err = s.get(ctx, a)
	case "idle":
		s.idle(ctx)
	case "hang":
		for ctx.Err() == nil {
			s.idle(ctx)
		}
	default:
		err = fmt.Errorf("no such step: %q", verb)
	}
	return err
}

// idle returns at a TERM.
func (s System) idle(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case signal := <-s.Signals:
			if signal == syscall.SIGTERM {
				return
			}
		}
	}
}

// serveHTTP answers / with body, and any other path with that file.
func (s System) serveHTTP(port int, body string) error {
	listener, err := s.Listen(port)
	if err != nil {
		return err
	}
	go func() {
		_ = http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/" {
				fmt.Fprint(w, body)
			} else if content, err := s.ReadFile(r.URL.Path); err != nil {
				http.Error(w, "not yet", http.StatusServiceUnavailable)
			} else {
				_, _ = w.Write(content)
			}
		}))
	}()
	return nil
}

// listenSilently listens on an address of the real network, so it is not for the emulator.
// It says nothing, and keeps each connection until the client closes it.
func listenSilently(network, address string) error {
	listener, err := net.Listen(network, address)
	if err != nil {
		return err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	return nil
}

func (s System) echoUDP(port int) error {
	conn, err := s.ListenPacket(port)
	if err != nil {
		return err
	}
	go func() {
		packet := make([]byte, 512)
		for {
			n, from, err := conn.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(packet[:n], from)
		}
	}()
	return nil
}

func (s System) get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	reply, err := (&http.Transport{DialContext: s.Dial, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	_, err = io.Copy(s.Stdout, reply.Body)
	return err
}
