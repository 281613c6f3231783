package mongodb

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/zukhruf-testing/zukhruf/service"
)

// MongoDB keeps five minutes of history for snapshot reads, and holds a dropped collection's
// memory for that long. That would fill a busy shared server. But a test has no use for history
// from before its own database was made. So the server keeps its default, and cleanup discards
// the history that is older than every database.
const (
	historyParameter = "minSnapshotHistoryWindowInSeconds"
	defaultHistory   = 300 // seconds, as is historyMargin
	// historyMargin covers the time between choosing a shorter history and restoring the default.
	historyMargin = 5
	trimInterval  = time.Second
	// maxDroppedTables is how many dropped collections and indexes may wait for one long-lived
	// database, such as a kept one. Each holds about 100 KB. Past that the history is cut to the
	// margin, because the server would otherwise run out of memory.
	maxDroppedTables = 3000

	// forgetCommands follow dropCommands. They restore the default, in case the process was killed
	// in trimHistory.
	forgetCommands = `
db.getSiblingDB("zukhruf").databases.deleteOne({_id: process.env.NAME});
db.adminCommand({setParameter: 1, ` + historyParameter + `: 300});`
)

// trimmingAdmin is the [service.Admin] of a shared server.
type trimmingAdmin struct {
	*admin
	databases *mongo.Collection // when each test's database was made, by the server's clock
	lastTrim  atomic.Int64      // in Unix nanoseconds
}

func connectTrimming(ctx context.Context, s service.Server) (service.Admin, error) {
	if s.Container == nil {
		return connect(ctx, s) // an existing server's settings are never changed
	}
	a, err := open(*containerURL(s.Container))
	if err != nil {
		return nil, err
	}
	return &trimmingAdmin{admin: a, databases: a.client.Database("zukhruf").Collection("databases")}, nil
}

func (a *trimmingAdmin) Create(ctx context.Context, name, password string) (*url.URL, error) {
	_, err := a.databases.UpdateByID(ctx, name, bson.M{"$currentDate": bson.M{"made": true}}, options.UpdateOne().SetUpsert(true))
	if err != nil {
		return nil, err
	}
	return a.admin.Create(ctx, name, password)
}

func (a *trimmingAdmin) Drop(ctx context.Context, name string) error {
	if err := a.admin.Drop(ctx, name); err != nil {
		return err
	}
	if _, err := a.databases.DeleteOne(ctx, bson.M{"_id": name}); err != nil {
		return err
	}
	last, now := a.lastTrim.Load(), time.Now().UnixNano()
	if time.Duration(now-last) < trimInterval || !a.lastTrim.CompareAndSwap(last, now) {
		return nil
	}
	if err := a.trimHistory(ctx); err != nil {
		return fmt.Errorf("discarding old snapshot history: %w", err)
	}
	return nil
}

// trimHistory shortens the history for the time of one write, at which the server discards
// what is older. Restoring the default does not bring that back.
func (a *trimmingAdmin) trimHistory(ctx context.Context) error {
	var oldest struct{ AgeMillis int64 } // stays 0 if there is no database
	err := a.databases.FindOne(ctx, bson.M{}, options.FindOne().SetSort(bson.M{"made": 1}).
		SetProjection(bson.M{"agemillis": bson.M{"$subtract": bson.A{"$$NOW", "$made"}}})).Decode(&oldest)
	if err != nil && !errors.Is(err, mongo.ErrNoDocuments) {
		return err
	}
	var status struct {
		StorageEngine struct {
			DropPendingIdents int64 `bson:"dropPendingIdents"`
		} `bson:"storageEngine"`
	}
	if err := a.run(ctx, "admin", "serverStatus", 1).Decode(&status); err != nil {
		return err
	}
	if status.StorageEngine.DropPendingIdents > maxDroppedTables {
		oldest.AgeMillis = 0
	}
	keep := func(seconds int64) error {
		return a.run(ctx, "admin", "setParameter", 1, bson.E{Key: historyParameter, Value: seconds}).Err()
	}
	err = keep(min(oldest.AgeMillis/1000+historyMargin, defaultHistory))
	if err == nil {
		err = a.run(ctx, "admin", "appendOplogNote", 1, bson.E{Key: "data", Value: bson.M{}}, bson.E{Key: "writeConcern", Value: bson.M{"w": "majority"}}).Err()
	}
	return errors.Join(err, keep(defaultHistory))
}
