package mongodb

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/service"
)

// The server's error codes.
const (
	unauthorized       = 13
	alreadyInitialized = 23
)

// admin implements [service.Admin].
type admin struct {
	client    *mongo.Client
	url       url.URL // the administrator's
	dedicated bool
}

// containerURL returns the administrator's URL. It asks for a direct connection, because the
// name under which the member knows itself cannot be reached from the host or through a proxy.
func containerURL(s *docker.Service) *url.URL {
	return &url.URL{
		Scheme: "mongodb", User: url.UserPassword("__system", s.Env[keyVariable]), Host: s.Addr(),
		Path: "/", RawQuery: "authSource=local&directConnection=true",
	}
}

func open(u url.URL) (*admin, error) {
	client, err := mongo.Connect(options.Client().SetServerSelectionTimeout(10 * time.Second).ApplyURI(u.String()))
	return &admin{client: client, url: u}, err
}

// becomePrimary initiates the replica set if nobody has, and passes once its member takes writes.
func becomePrimary(ctx context.Context, s *docker.Service) error {
	a, err := open(*containerURL(s))
	if err != nil {
		return err
	}
	defer a.Close()
	var member struct {
		Primary bool `bson:"isWritablePrimary"`
	}
	if err := a.run(ctx, "admin", "hello", 1).Decode(&member); err != nil || member.Primary {
		return err
	}
	if err := a.run(ctx, "admin", "replSetInitiate", bson.M{}).Err(); err != nil && !hasCode(err, alreadyInitialized) {
		return err
	}
	return errors.New("the replica set has no primary yet")
}

func connect(ctx context.Context, s service.Server) (service.Admin, error) {
	if s.Container != nil {
		s.URL = containerURL(s.Container)
	} else if err := requireAccessControl(ctx, *s.URL); err != nil {
		return nil, err
	}
	a, err := open(*s.URL)
	a.dedicated = s.Dedicated
	return a, err
}

// requireAccessControl refuses a server on which any connection reaches any database.
func requireAccessControl(ctx context.Context, u url.URL) error {
	anonymous, err := open(withLogin(u, nil, ""))
	if err != nil {
		return err
	}
	defer anonymous.Close()
	switch err := anonymous.run(ctx, "admin", "listDatabases", 1).Err(); {
	case err == nil:
		return errors.New("the server cannot keep tests apart, because access control is off: start it with --auth")
	case hasCode(err, unauthorized):
		return nil
	default:
		return err
	}
}

// withLogin returns u for a user of the database, or for nobody. It keeps u's other options.
func withLogin(u url.URL, user *url.Userinfo, database string) url.URL {
	query := u.Query()
	for _, option := range []string{"authSource", "authMechanism", "authMechanismProperties"} {
		query.Del(option)
	}
	if user != nil {
		query.Set("authSource", database)
	}
	u.User, u.Path, u.RawQuery = user, "/"+database, query.Encode()
	return u
}

func (a *admin) Create(ctx context.Context, name, password string) (*url.URL, error) {
	role := bson.M{"role": "dbOwner", "db": name}
	if a.dedicated {
		role = bson.M{"role": "root", "db": "admin"}
	}
	err := a.run(ctx, name, "createUser", name, bson.E{Key: "pwd", Value: password}, bson.E{Key: "roles", Value: bson.A{role}}).Err()
	return new(withLogin(a.url, url.UserPassword(name, password), name)), err
}

// Drop also removes the users and roles that the test made. It ends their sessions, since
// an open transaction would block the drop, and a cursor would outlive it.
func (a *admin) Drop(ctx context.Context, name string) error {
	users, err := a.users(ctx, name, 1)
	if err != nil {
		return err
	}
	var sessions []bson.M
	for _, user := range users {
		uid := sha256.Sum256([]byte(user.User + "@" + user.DB))
		sessions = append(sessions, bson.M{"uid": uid[:]})
	}
	for _, command := range []string{"dropAllUsersFromDatabase", "dropAllRolesFromDatabase"} {
		if err := a.run(ctx, name, command, 1).Err(); err != nil {
			return fmt.Errorf("%s: %w", command, err)
		}
	}
	if len(sessions) > 0 { // an empty list would mean everyone's
		if err := a.run(ctx, "admin", "killAllSessionsByPattern", sessions).Err(); err != nil {
			return fmt.Errorf("killAllSessionsByPattern: %w", err)
		}
	}
	// dropDatabase waits up to 100 ms for the journal after it has dropped a collection.
	// Dropping them one by one does not, and whatever that leaves goes with the database.
	database := a.client.Database(name)
	collections, _ := database.ListCollectionNames(ctx, bson.M{})
	for _, collection := range collections {
		_ = database.Collection(collection).Drop(ctx)
	}
	return database.Drop(ctx)
}

// List includes the databases of users, because one with no collection is not listed as a database.
func (a *admin) List(ctx context.Context) ([]string, error) {
	users, err := a.users(ctx, "admin", bson.M{"forAllDBs": true})
	if err != nil {
		return nil, err
	}
	names, err := a.client.ListDatabaseNames(ctx, bson.M{})
	for _, user := range users {
		names = append(names, user.DB)
	}
	return names, err
}

func (a *admin) Version(ctx context.Context) (string, error) {
	var build struct{ Version string }
	err := a.run(ctx, "admin", "buildInfo", 1).Decode(&build)
	return build.Version, err
}

// Close waits only briefly, or a server that has gone would keep the client's goroutines alive
// after the tests. It only tells the server of sessions, which otherwise expire there.
func (a *admin) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
	defer cancel()
	return a.client.Disconnect(ctx)
}

type user struct{ User, DB string }

func (a *admin) users(ctx context.Context, database string, which any) ([]user, error) {
	var reply struct{ Users []user }
	err := a.run(ctx, database, "usersInfo", which).Decode(&reply)
	return reply.Users, err
}

func (a *admin) run(ctx context.Context, database, command string, value any, fields ...bson.E) *mongo.SingleResult {
	return a.client.Database(database).RunCommand(ctx, append(bson.D{{Key: command, Value: value}}, fields...))
}

func hasCode(err error, code int) bool {
	failure, ok := errors.AsType[mongo.CommandError](err)
	return ok && failure.HasErrorCode(code)
}
