package proxy_test

import (
	"io"
	"net"
	"sync"
	"testing"
	"time"
)

// relayed returns the ends of a connection through a plain io.Copy relay.
func relayed(b *testing.B) (client, server *net.TCPConn) {
	r, front := &rig{t: b, target: listen(b)}, listen(b)
	var copies sync.WaitGroup
	b.Cleanup(copies.Wait)
	client = r.own(net.Dial("tcp", front.Addr().String()))
	in, out := r.own(front.Accept()), r.own(net.Dial("tcp", r.target.Addr().String()))
	copies.Go(func() { _, _ = io.Copy(out, in) })
	copies.Go(func() { _, _ = io.Copy(in, out) })
	return client, r.own(r.target.Accept())
}

// BenchmarkAgainstIOCopy alternates the same exchanges between a healthy proxy
// and a plain relay, and reports our throughput as a multiple of the relay's.
func BenchmarkAgainstIOCopy(b *testing.B) {
	for _, c := range []struct {
		name           string
		size, requests int
	}{{"64B", 64, 100}, {"8KiB", 8 << 10, 100}, {"256KiB", 256 << 10, 20}, {"32MiB", 32 << 20, 1}} {
		b.Run(c.name, func(b *testing.B) {
			// An exchange is a request of the given size and a one-byte answer.
			exchanges := func(client, server *net.TCPConn) func() time.Duration {
				go func() {
					for request := make([]byte, c.size); ; {
						if _, err := io.ReadFull(server, request); err != nil {
							return
						}
						_, _ = server.Write(request[:1])
					}
				}()
				request := make([]byte, c.size)
				return func() time.Duration {
					start := time.Now()
					for range c.requests {
						_, _ = client.Write(request)
						if _, err := client.Read(request[:1]); err != nil {
							b.Fatal(err)
						}
					}
					return time.Since(start)
				}
			}
			throughProxy, throughRelay := exchanges(newRig(b).connect()), exchanges(relayed(b))
			var ours, theirs time.Duration
			for b.Loop() {
				ours += throughProxy()
				theirs += throughRelay()
			}
			b.ReportMetric(float64(b.N*c.size*c.requests)/1e6/ours.Seconds(), "MB/s")
			b.ReportMetric(float64(ours)/float64(b.N), "ns/op")
			b.ReportMetric(float64(theirs)/float64(ours), "x-io.Copy")
		})
	}
}
