//go:build engine

package servicebench

import (
	"testing"

	gonats "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/testcontainers/testcontainers-go"
	tcnats "github.com/testcontainers/testcontainers-go/modules/nats"

	"github.com/zukhruf-testing/zukhruf/nats"
)

func BenchmarkNATS(b *testing.B) {
	compare(b, subject{
		ours: func(t testing.TB) string { return nats.New(t, nats.Options{}).URL },
		theirs: func(t testing.TB, options ...testcontainers.ContainerCustomizer) string {
			server, err := tcnats.Run(t.Context(), nats.DefaultImage, options...)
			testcontainers.CleanupContainer(t, server)
			return must(must(server, err).ConnectionString(t.Context()))
		},
		test: func(t testing.TB, url string) {
			conn := must(gonats.Connect(url))
			defer conn.Close()
			bucket := must(must(jetstream.New(conn)).CreateKeyValue(t.Context(), jetstream.KeyValueConfig{Bucket: "values"}))
			must(bucket.PutString(t.Context(), "key", "value"))
			wantValue(t, string(must(bucket.Get(t.Context(), "key")).Value()))
		},
	})
}
