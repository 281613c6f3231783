//go:build engine

package mongodb_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/mongodb"
)

func TestTransactionsAndChangeStreamsWork(t *testing.T) {
	t.Parallel()
	t.Run("FromTheHost", func(t *testing.T) {
		transactAndWatch(t, connect(t, mongodb.New(t, mongodb.Options{}).URL))
	})
	t.Run("AtTheInsideAddress", func(t *testing.T) {
		h := mongodb.New(t, mongodb.Options{})
		relay := docker.Default(t).Serve(t, docker.Options{
			Image: "busybox:latest", Port: 9000, Networks: []docker.Link{{Network: h.Inside.Network}},
			Command: []string{"nc", "-ll", "-p", "9000", "-e", "nc", h.Inside.Host, strconv.Itoa(h.Inside.Port)},
		})
		transactAndWatch(t, connect(t, h.Via(relay.Addr()).URL))
	})
}

// transactAndWatch checks that a change stream shows a committed insert, and not an aborted one.
func transactAndWatch(t *testing.T, db *mongo.Database) {
	changes, err := db.Watch(t.Context(), mongo.Pipeline{{{Key: "$match", Value: bson.M{"operationType": "insert"}}}})
	expect.NoError(t, err)
	defer changes.Close(t.Context())
	expect.NoError(t, insertInTransaction(t, db, "aborted").AbortTransaction(t.Context()))
	expect.NoError(t, insertInTransaction(t, db, "committed").CommitTransaction(t.Context()))
	if !changes.Next(t.Context()) {
		t.Fatal(changes.Err())
	}
	if got := changes.Current.Lookup("fullDocument", "_id").StringValue(); got != "committed" {
		t.Errorf("the first change is the insert of %q", got)
	}
}

// insertInTransaction returns a session whose open transaction has inserted an order.
func insertInTransaction(t *testing.T, db *mongo.Database, id string) *mongo.Session {
	t.Helper()
	session, err := db.Client().StartSession()
	expect.NoError(t, err)
	expect.NoError(t, session.StartTransaction())
	_, err = db.Collection("orders").InsertOne(mongo.NewSessionContext(t.Context(), session), bson.M{"_id": id})
	expect.NoError(t, err)
	return session
}

func TestALoginReachesOnlyItsOwnDatabase(t *testing.T) {
	t.Parallel()
	mine, other := mongodb.New(t, mongodb.Options{}), mongodb.New(t, mongodb.Options{})
	db := connect(t, mine.URL)
	expect.NoError(t, db.CreateCollection(t.Context(), "orders"))
	expect.NoError(t, connect(t, other.URL).CreateCollection(t.Context(), "orders"))

	if names, err := db.Client().ListDatabaseNames(t.Context(), bson.M{}); err != nil || !slices.Equal(names, []string{mine.Name}) {
		t.Errorf("the login sees the databases %v (%v)", names, err)
	}
	for _, name := range []string{other.Name, "test", "admin"} {
		_, err := db.Client().Database(name).Collection("orders").InsertOne(t.Context(), bson.M{})
		wantUnauthorized(t, "a write to "+name, err)
	}
	_, err := db.Client().Watch(t.Context(), mongo.Pipeline{})
	wantUnauthorized(t, "watching the whole server", err)
}

// The server lets a transaction live for a minute, which is longer than a cleanup may take.
func TestCleanupRemovesWhatATestLeftOpenAndNothingElse(t *testing.T) {
	t.Parallel()
	h, neighbour := mongodb.New(t, mongodb.Options{}), connect(t, mongodb.New(t, mongodb.Options{}).URL)
	db := connect(t, h.URL)
	expect.NoError(t, db.CreateCollection(t.Context(), "orders"))
	expect.NoError(t, db.RunCommand(t.Context(), bson.D{
		{Key: "createUser", Value: "app"}, {Key: "pwd", Value: "secret"}, {Key: "roles", Value: bson.A{"readWrite"}},
	}).Err())
	app := connect(t, strings.Replace(h.URL, h.User+":"+h.Password, "app:secret", 1))
	changes, err := db.Watch(t.Context(), mongo.Pipeline{})
	expect.NoError(t, err)
	leaked := []*mongo.Session{insertInTransaction(t, db, "owner"), insertInTransaction(t, app, "app")}
	neighbours := insertInTransaction(t, neighbour, "neighbour")

	expect.NoError(t, h.Cleanup(t.Context()))

	for _, session := range leaked {
		if session.CommitTransaction(t.Context()) == nil {
			t.Error("a transaction was committed after the cleanup")
		}
	}
	if changes.Next(t.Context()) {
		t.Errorf("a change stream still delivers: %v", changes.Current)
	}
	if _, err := app.Collection("orders").InsertOne(t.Context(), bson.M{}); err == nil {
		t.Error("the user that the test made can still write")
	}
	expect.NoError(t, neighbours.CommitTransaction(t.Context()))
}

// The server's default is five minutes of history. Cleanups discard old history, but none that a test can use.
func TestASnapshotStaysReadableWhileOtherTestsEnd(t *testing.T) {
	t.Parallel()
	orders := connect(t, mongodb.New(t, mongodb.Options{}).URL).Collection("orders")
	expect.Value(orders.InsertOne(t.Context(), bson.M{}))(t)
	session := expect.Value(orders.Database().Client().StartSession(options.Session().SetSnapshot(true)))(t)
	defer session.EndSession(t.Context())
	snapshot := mongo.NewSessionContext(t.Context(), session)
	// It takes seven seconds to get past the five that a cleanup always leaves.
	for end := time.Now().Add(7 * time.Second); time.Now().Before(end); time.Sleep(time.Second) {
		expect.Equal(t, "the orders in the snapshot", expect.Value(orders.CountDocuments(snapshot, bson.M{}))(t), 1)
		expect.Value(orders.InsertOne(t.Context(), bson.M{}))(t)
		expect.NoError(t, mongodb.New(t, mongodb.Options{}).Cleanup(t.Context()))
	}
	expect.Equal(t, "the orders in the snapshot", expect.Value(orders.CountDocuments(snapshot, bson.M{}))(t), 1)
}

func TestStartTakesArgumentsAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	h := mongodb.Start(t, mongodb.Options{Args: []string{"--notablescan"}})
	_, err := connect(t, h.URL).Client().Database("other").Collection("orders").InsertOne(t.Context(), bson.M{"_id": 1, "total": 5})
	expect.NoError(t, err)
	expect.NoError(t, h.Server.Restart(t.Context(), 0))
	orders := connect(t, h.Via(h.Server.Addr()).URL).Client().Database("other").Collection("orders")
	expect.NoError(t, orders.FindOne(t.Context(), bson.M{"_id": 1}).Err())
	if err := orders.FindOne(t.Context(), bson.M{"total": 5}).Err(); err == nil || !strings.Contains(err.Error(), "notablescan") {
		t.Errorf("a query with no index gave %v", err)
	}
}

func TestAnExistingServerWithoutAccessControlIsRefused(t *testing.T) {
	t.Parallel()
	server := docker.Default(t).Serve(t, docker.Options{Image: mongodb.DefaultImage, Port: 27017, Ready: docker.ReadyLog("Waiting for connections")})
	url := "mongodb://" + server.Addr()
	got := spytest.Run(t, func(t testing.TB) { mongodb.New(t, mongodb.Options{URL: url}) })
	if !got.Failed || !strings.Contains(got.Log, "access control is off") {
		t.Errorf("got %+v", got)
	}
}

func TestArgsAreNeverIgnoredForAnExistingServer(t *testing.T) {
	const unusable = "not a URL"
	got := spytest.Run(t, func(t testing.TB) { mongodb.New(t, mongodb.Options{URL: unusable, Args: []string{"--notablescan"}}) })
	if !got.Failed || !strings.Contains(got.Log, "Options.Args cannot apply") {
		t.Errorf("with Options.URL, got %+v", got)
	}
	t.Setenv("ZUKHRUF_TESTING_MONGODB_URL", unusable)
	got = spytest.Run(t, func(t testing.TB) { mongodb.New(t, mongodb.Options{Args: []string{"--no-such-flag"}}) })
	if !got.Failed || !strings.Contains(got.Log, "no-such-flag") {
		t.Errorf("with the variable, got %+v, want the complaint of a server that was given the argument", got)
	}
}

func connect(t *testing.T, uri string) *mongo.Database {
	t.Helper()
	db, err := open(uri)
	expect.NoError(t, err)
	t.Cleanup(func() { _ = store{db}.Close() }) // its server may have gone first
	return db
}

func wantUnauthorized(t *testing.T, action string, err error) {
	t.Helper()
	if failure, ok := errors.AsType[mongo.CommandError](err); !ok || failure.Name != "Unauthorized" {
		t.Errorf("%s gave %v, want Unauthorized", action, err)
	}
}
