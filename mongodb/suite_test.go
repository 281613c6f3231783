//go:build engine

package mongodb_test

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/servicetest"
	"github.com/zukhruf-testing/zukhruf/mongodb"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestConformance(t *testing.T) {
	servicetest.Run(t, servicetest.Subject{
		Kind:        "mongodb",
		New:         func(t testing.TB) *mongodb.Handle { return mongodb.New(t, mongodb.Options{}) },
		Start:       func(t testing.TB) *mongodb.Handle { return mongodb.Start(t, mongodb.Options{}) },
		AdminURL:    func(t testing.TB) string { return mongodb.Start(t, mongodb.Options{}).URL },
		ConnectArgs: []string{"--eval", "db.words.findOne().value"},
		Local:       true,
		Major:       "7",
		Pinned:      func(t testing.TB, major string) { mongodb.New(t, mongodb.Options{Image: "mongo:" + major}) },
		Dial: func(_ context.Context, uri string) (servicetest.Client, error) {
			db, err := open(uri)
			return store{db}, err
		},
		// The server fills its log buffers, cache and oplog, which have fixed sizes, and keeps ended sessions for 30 minutes.
		MemorySlack: 96 << 20,
	})
}

// open returns the database that uri names.
func open(uri string) (*mongo.Database, error) {
	u, err := url.Parse(uri)
	if err != nil {
		return nil, err
	}
	client, err := mongo.Connect(options.Client().ApplyURI(uri))
	if err != nil {
		return nil, err
	}
	return client.Database(strings.TrimPrefix(u.Path, "/")), nil
}

type store struct{ db *mongo.Database }

func (s store) Close() error {
	// An ended context keeps the driver from waiting for a server that has gone.
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return s.db.Client().Disconnect(ctx)
}

func (s store) Put(ctx context.Context, key, value string) error {
	_, err := s.db.Collection("words").ReplaceOne(ctx, bson.M{"_id": key}, bson.M{"value": value}, options.Replace().SetUpsert(true))
	return err
}

func (s store) Get(ctx context.Context, key string) (string, error) {
	var word struct{ Value string }
	err := s.db.Collection("words").FindOne(ctx, bson.M{"_id": key}).Decode(&word)
	if errors.Is(err, mongo.ErrNoDocuments) {
		return "", nil
	}
	return word.Value, err
}
