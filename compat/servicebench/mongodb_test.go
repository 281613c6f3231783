//go:build engine

package servicebench

import (
	"net/url"
	"strings"
	"testing"

	"github.com/testcontainers/testcontainers-go"
	tcmongodb "github.com/testcontainers/testcontainers-go/modules/mongodb"
	"github.com/testcontainers/testcontainers-go/wait"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/zukhruf-testing/zukhruf/mongodb"
)

// The peer is measured both as a replica set, which New gives, and as the module's
// default, which starts faster but has no transactions or change streams.
func BenchmarkMongoDB(b *testing.B) {
	b.Run("peer=replica-set", func(b *testing.B) { compareMongoDB(b, tcmongodb.WithReplicaSet("rs0")) })
	b.Run("peer=standalone", func(b *testing.B) { compareMongoDB(b) })
}

func compareMongoDB(b *testing.B, mode ...testcontainers.ContainerCustomizer) {
	compare(b, subject{
		ours: func(t testing.TB) string { return mongodb.New(t, mongodb.Options{}).URL },
		theirs: func(t testing.TB, options ...testcontainers.ContainerCustomizer) string {
			// The module would also probe the port with awk, which the stand-in image lacks.
			options = append(options, testcontainers.WithWaitStrategy(wait.ForLog("Waiting for connections")))
			server, err := tcmongodb.Run(t.Context(), mongodb.DefaultImage, append(options, mode...)...)
			testcontainers.CleanupContainer(t, server)
			return must(must(server, err).PortEndpoint(t.Context(), "27017/tcp", "mongodb")) + "/test?directConnection=true"
		},
		test: func(t testing.TB, uri string) {
			client := must(mongo.Connect(options.Client().ApplyURI(uri)))
			defer client.Disconnect(t.Context()) //nolint:errcheck // the test has its result by then
			words := client.Database(strings.TrimPrefix(must(url.Parse(uri)).Path, "/")).Collection("words")
			must(words.InsertOne(t.Context(), bson.M{"_id": "key", "word": "value"}))
			wantValue(t, must(words.FindOne(t.Context(), bson.M{"_id": "key"}).Raw()).Lookup("word").StringValue())
		},
	})
}
