package proxy_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/proxy"
)

// eachDirection gives a test a live connection's sender and receiver.
func eachDirection(t *testing.T, test func(t *testing.T, r *rig, d proxy.Direction, from, to *net.TCPConn)) {
	t.Parallel()
	for name, d := range map[string]proxy.Direction{"upstream": proxy.Upstream, "downstream": proxy.Downstream} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			from, to := r.connect()
			talk(t, from, to)
			if d == proxy.Downstream {
				from, to = to, from
			}
			test(t, r, d, from, to)
		})
	}
}

func expectSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	expect.NoError(t, conn.SetReadDeadline(time.Now().Add(20*time.Millisecond)))
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d bytes, %v, want silence", n, err)
	}
	expect.NoError(t, conn.SetReadDeadline(time.Now().Add(time.Minute)))
}

func TestHealReleasesWhatAFaultHeldInOneDirection(t *testing.T) {
	for name, impose := range map[string]func(*rig, proxy.Direction) error{
		"stall": func(r *rig, d proxy.Direction) error { return r.Stall(r.t.Context(), d) },
		"delay": func(r *rig, d proxy.Direction) error { return r.Delay(r.t.Context(), d, time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			eachDirection(t, func(t *testing.T, r *rig, d proxy.Direction, from, to *net.TCPConn) {
				expect.NoError(t, impose(r, d))
				send(t, from, "held")
				expect.NoError(t, from.CloseWrite())
				send(t, to, "free")
				receives(t, from, "free")
				expectSilence(t, to)
				expect.NoError(t, r.Heal(t.Context()))
				receives(t, to, "held")
				expectEOF(t, to)
			})
		})
	}
}

func TestDelayIsLatencyAndDoesNotAddUp(t *testing.T) {
	eachDirection(t, func(t *testing.T, r *rig, d proxy.Direction, from, to *net.TCPConn) {
		// This is 128 reads or more, so delays that added up would pass the deadline.
		const delay = 100 * time.Millisecond
		data := noise(2, 4<<20)
		expect.NoError(t, r.Delay(t.Context(), d, delay), to.SetDeadline(time.Now().Add(120*delay)))
		start := time.Now()
		pour(t, from, data)
		receives(t, to, string(data[:1]))
		if took := time.Since(start); took < delay {
			t.Errorf("the first byte took %v", took)
		}
		if rest, err := io.ReadAll(to); !bytes.Equal(rest, data[1:]) {
			t.Errorf("got %d bytes, %v", len(rest), err)
		}
	})
}

func TestThrottleLimitsTheRate(t *testing.T) {
	eachDirection(t, func(t *testing.T, r *rig, d proxy.Direction, from, to *net.TCPConn) {
		data := noise(3, 100_000)
		expect.NoError(t, r.Throttle(t.Context(), d, 1_000_000))
		start := time.Now()
		pour(t, from, data)
		got, err := io.ReadAll(to)
		if took := time.Since(start); !bytes.Equal(got, data) || took < 100*time.Millisecond {
			t.Errorf("got %d bytes in %v, %v", len(got), took, err)
		}
	})
}

func TestCutAfterPassesExactlyThatManyBytes(t *testing.T) {
	for _, n := range []int{0, 1, 1000, 300_001} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			eachDirection(t, func(t *testing.T, r *rig, d proxy.Direction, from, to *net.TCPConn) {
				data := noise(4, 1<<20)
				expect.NoError(t, r.CutAfter(t.Context(), d, int64(n)))
				pour(t, from, data)
				if got, err := io.ReadAll(to); err != nil || !bytes.Equal(got, data[:n]) {
					t.Errorf("got %d bytes, %v", len(got), err)
				}
			})
		})
	}
}

func TestCutAfterCountsEachNewConnectionAcrossItsWrites(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	expect.NoError(t, r.CutAfter(t.Context(), proxy.Downstream, 6))
	for range 2 {
		client, server := r.connect()
		talk(t, client, server)
		send(t, server, "again")
		receives(t, client, "ag")
		expectEOF(t, client)
	}
}

func TestBytesKeepTheirOrderThroughAnyRunOfFaults(t *testing.T) {
	eachDirection(t, func(t *testing.T, r *rig, d proxy.Direction, from, to *net.TCPConn) {
		random, ctx := rand.New(rand.NewPCG(5, uint64(d))), t.Context()
		data := noise(5, 16<<20)
		pour(t, from, data)
		for len(data) > 0 {
			switch random.IntN(4) {
			case 0:
				expect.NoError(t, r.Delay(ctx, d, time.Millisecond))
			case 1:
				expect.NoError(t, r.Throttle(ctx, d, 1<<30))
			case 2:
				expect.NoError(t, r.Stall(ctx, d))
				fallthrough
			default:
				expect.NoError(t, r.Heal(ctx))
			}
			got := make([]byte, min(len(data), random.IntN(200_000)))
			if _, err := io.ReadFull(to, got); !bytes.HasPrefix(data, got) {
				t.Fatalf("the bytes differ, with %d to go: %v", len(data), err)
			}
			data = data[len(got):]
		}
		expectEOF(t, to)
	})
}
