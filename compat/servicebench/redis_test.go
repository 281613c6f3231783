//go:build engine

package servicebench

import (
	"testing"

	goredis "github.com/redis/go-redis/v9"
	"github.com/testcontainers/testcontainers-go"
	tcredis "github.com/testcontainers/testcontainers-go/modules/redis"

	"github.com/zukhruf-testing/zukhruf/redis"
)

func BenchmarkRedis(b *testing.B) {
	compare(b, subject{
		ours: func(t testing.TB) string { return redis.New(t, redis.Options{}).URL },
		theirs: func(t testing.TB, options ...testcontainers.ContainerCustomizer) string {
			server, err := tcredis.Run(t.Context(), redis.DefaultImage, options...)
			testcontainers.CleanupContainer(t, server)
			return must(must(server, err).ConnectionString(t.Context()))
		},
		test: func(t testing.TB, url string) {
			client := goredis.NewClient(must(goredis.ParseURL(url)))
			defer client.Close()
			must(client.Set(t.Context(), "key", "value", 0).Result())
			wantValue(t, must(client.Get(t.Context(), "key").Result()))
		},
	})
}
