//go:build engine

package clickhouse_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
)

func BenchmarkNew(b *testing.B) {
	for name, o := range map[string]clickhouse.Options{"empty": {Image: image}, "shop": {Image: image, Schema: shop}} {
		b.Run(name, func(b *testing.B) {
			clickhouse.New(b, o) // boots the server
			for b.Loop() {
				if err := clickhouse.New(b, o).Cleanup(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
