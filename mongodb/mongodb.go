// Package mongodb gives each test a MongoDB database and a login that owns it. The
// server is a replica set of one member, so transactions and change streams work.
//
//	db := mongodb.New(t, mongodb.Options{})
//	client, err := mongo.Connect(options.Client().ApplyURI(db.URL))
//	orders := client.Database(db.Name).Collection("orders")
package mongodb

import (
	"cmp"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/service"
)

// DefaultImage is not MongoDB 8, which crashes or refuses to start on Linux 6.19 to 7.0.13.
const DefaultImage = "mongo:7.0"

// Options describes a test's database. The zero value works.
type Options struct {
	Image  string         // default: DefaultImage
	Args   []string       // further arguments of mongod, such as "--notablescan"
	Memory int64          // the container's limit in bytes, which under New all tests share; default 1 GiB
	Engine *docker.Engine // default: the one that the environment selects

	// URL is an administrator's on an existing server, for New. It must have Image's major
	// version. The default is the variable ZUKHRUF_TESTING_MONGODB_URL, unless Args or Engine is set.
	URL string
}

// Handle is a test's access to MongoDB. Its URL is a connection string, and its Name is the database's.
type Handle = service.Handle

func init() { service.Register("mongodb", connect) }

// New gives the test an empty database on a shared server, and a login that reaches no other.
func New(t testing.TB, o Options) *Handle {
	t.Helper()
	if o.URL != "" && len(o.Args) > 0 {
		t.Fatal("mongodb: Options.Args cannot apply to the existing server in Options.URL")
	}
	options := o.describe()
	if !strings.Contains(strings.Join(o.Args, " "), historyParameter) {
		options.Connect, options.DropScript = connectTrimming, mongosh+dropCommands+forgetCommands+"'"
	}
	// A dropped collection's files stay until the next checkpoint, which by default is a minute away.
	options.Server.Command = append(options.Server.Command, "--syncdelay=5")
	options.Server.Tmpfs = map[string]string{"/data/db": "mode=1777"}
	return service.New(t, options)
}

// Start starts a server of the test's own. The handle's login has the role root.
func Start(t testing.TB, o Options) *Handle {
	t.Helper()
	return service.Start(t, o.describe())
}

// keyVariable holds the replica set's key, which is also the password of the built-in user
// __system. Logging in as that user saves the temporary server with which the image would
// create an administrator.
const keyVariable = "ZUKHRUF_MONGODB_KEY"

const (
	// The image's entrypoint gives the key file to the server's user.
	startScript = `(umask 077; echo "$` + keyVariable + `" >/data/db/key) &&
exec docker-entrypoint.sh mongod --keyFile /data/db/key "$@"`

	localScript = `umask 077 && mkdir -p data/db && echo "$` + keyVariable + `" >key &&
exec "$0" --keyFile key --dbpath data/db --bind_ip 127.0.0.1 --port "$ZUKHRUF_PORT" --nounixsocket "$@"`

	// mongosh reads the key from the environment, where other users cannot see it.
	mongosh = `export NAME="$1" MONGOSH_FORCE_DISABLE_TELEMETRY_FOR_TESTING=1; shift
exec mongosh --quiet --norc --port "${ZUKHRUF_PORT:-27017}" --eval '
db.getSiblingDB("local").auth("__system", process.env.` + keyVariable + `);
db = db.getSiblingDB(process.env.NAME);`

	// dropCommands do what admin.Drop does.
	dropCommands = `
const sessions = db.getUsers().users.map(user =>
	({uid: BinData(0, require("crypto").createHash("sha256").update(user.user + "@" + user.db).digest("base64"))}));
db.dropAllUsers();
db.dropAllRoles();
if (sessions.length > 0) db.adminCommand({killAllSessionsByPattern: sessions});
db.dropDatabase();`

	// connectScript stays in the shell, unless the user's arguments give it something to run.
	connectScript = `[ $# -gt 1 ] || set -- "$1" --shell; ` + mongosh + `' "$@"`
)

func (o Options) describe() service.Options {
	return service.Options{
		Kind: "mongodb", Engine: o.Engine, URL: o.URL, Existing: len(o.Args) == 0, MajorVersion: service.MajorVersion(o.Image, "mongo"),
		Server: docker.Options{
			Image: cmp.Or(o.Image, DefaultImage), Port: 27017,
			Entrypoint: []string{"sh", "-c", startScript, "start"},
			Command: append([]string{
				"--replSet=rs0", "--oplogSize=64", "--wiredTigerCacheSizeGB=0.25", "--quiet",
				"--wiredTigerEngineConfigString=log=(file_max=8MB)",
				"--setParameter=diagnosticDataCollectionEnabled=false",
			}, o.Args...),
			Secrets: map[string]string{keyVariable: rand.Text()},
			Memory:  o.Memory, CPUs: docker.Unlimited,
			Ready: becomePrimary,
			Local: &docker.Local{
				Programs: []string{"mongod"}, Tools: []string{"mongosh"}, Images: []string{"mongo"}, AnyVersion: o.Image == "",
				Script: localScript, Env: map[string]string{"HOME": "$ZUKHRUF_ROOT"},
			},
		},
		Connect: connect, DropScript: mongosh + dropCommands + "'", ConnectScript: connectScript,
	}
}
