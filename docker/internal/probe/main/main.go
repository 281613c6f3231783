// Command main is the probe as a real container's process.
package main

import (
	"context"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/zukhruf-testing/zukhruf/docker/internal/probe"
)

func main() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	hostname, _ := os.Hostname()
	dir, _ := os.Getwd()
	os.Exit(probe.Run(context.Background(), probe.System{
		Args: os.Args[1:], Getenv: os.Getenv, Hostname: hostname, User: strconv.Itoa(os.Getuid()), Dir: dir,
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals,
		ReadFile: os.ReadFile, WriteFile: os.WriteFile, MkdirAll: os.MkdirAll, Stat: os.Stat,
		Listen:       func(port int) (net.Listener, error) { return net.Listen("tcp", ":"+strconv.Itoa(port)) },
		ListenPacket: func(port int) (net.PacketConn, error) { return net.ListenPacket("udp", ":"+strconv.Itoa(port)) },
		Dial:         new(net.Dialer).DialContext,
	}))
}
