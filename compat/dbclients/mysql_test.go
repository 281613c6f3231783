//go:build engine

package dbclients_test

import (
	"database/sql"
	"strconv"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	"github.com/golang-migrate/migrate/v4"
	migratemysql "github.com/golang-migrate/migrate/v4/database/mysql"
	gormmysql "gorm.io/driver/mysql"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/mariadb"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

// "ON *" is the current database. golang-migrate needs all but SELECT and INSERT for its table of versions.
const mysqlCreateRole = `
	CREATE USER %[1]s IDENTIFIED BY '%[2]s';
	GRANT SELECT, INSERT, DELETE, CREATE ON * TO %[1]s;`

func TestMySQLClientsLogInReadAndWrite(t *testing.T) {
	t.Parallel()
	clients := mysqlClients("mysql")
	clients["JDBC"] = withKeyRetrieval(clients["JDBC"])
	clients["mysql2"] = withKeyRetrieval(clients["mysql2"])
	matrix{
		images: []string{defaultImage, "mysql:8.4"},
		shared: func(t testing.TB, image string, s schema.Schema) *database.Handle {
			return mysql.New(t, mysql.Options{Image: image, Schema: s})
		},
		dedicated: func(t testing.TB, image string, s schema.Schema) *database.Handle {
			return mysql.Start(t, mysql.Options{Image: image, Schema: s})
		},
		createRole: mysqlCreateRole,
		clients:    clients,
	}.run(t)
}

// withKeyRetrieval is for clients that by default use no TLS and do not ask for
// the server's RSA key. Every MySQL server needs one of the two for an account's
// first login, so a role's URL gets the parameter that docs/mysql.md names. The
// fixture's own user has logged in before, and must work without it.
func withKeyRetrieval(c client) client {
	return func(t *testing.T, db *database.Handle, name string) {
		edited := *db
		if db.User == roleOf(name) {
			edited.URL += "?allowPublicKeyRetrieval=true"
		}
		c(t, &edited, name)
	}
}

func TestMariaDBClientsLogInReadAndWrite(t *testing.T) {
	t.Parallel()
	matrix{
		images: []string{defaultImage},
		shared: func(t testing.TB, image string, s schema.Schema) *database.Handle {
			return mariadb.New(t, mariadb.Options{Image: image, Schema: s})
		},
		dedicated: func(t testing.TB, image string, s schema.Schema) *database.Handle {
			return mariadb.Start(t, mariadb.Options{Image: image, Schema: s})
		},
		createRole: mysqlCreateRole,
		clients:    mysqlClients("mariadb"),
	}.run(t)
}

// mysqlClients takes the name of the command-line client in the server's image.
func mysqlClients(imageCommand string) map[string]client {
	return map[string]client{
		"go-sql-driver":  sqlClient("mysql", "INSERT INTO orders VALUES (?, ?, ?)"),
		"golang-migrate": migrateMySQL,
		"GORM":           gormClient(gormmysql.Open),
		"Debian-CLI":     debianCLI,
		"image-CLI":      imageCLI(imageCommand),
		"JDBC":           jdbcClient("mariadb-java-client.jar"),
		"PyMySQL":        pythonClient("pymysql"),
		"mysqlclient":    pythonClient("MySQLdb"),
		"mysql2":         nodeClient("mysql2"),
	}
}

func migrateMySQL(t *testing.T, db *database.Handle, name string) {
	pool, err := sql.Open("mysql", db.DSN)
	expect.NoError(t, err)
	defer pool.Close()
	target, err := migratemysql.WithInstance(pool, &migratemysql.Config{})
	expect.NoError(t, err)
	m, err := migrate.NewWithInstance("iofs", orderMigration(t, name), "mysql", target)
	expect.NoError(t, err)
	defer m.Close()
	expect.NoError(t, m.Up())
}

func cliCommand(program, host string, port int, db *database.Handle, name string) []string {
	return []string{
		program, "--host=" + host, "--port=" + strconv.Itoa(port), "--user=" + db.User, "--password=" + db.Password,
		"--execute=" + orderScript(name), db.Name,
	}
}

func debianCLI(t *testing.T, db *database.Handle, name string) {
	runProgram(t, nil, cliCommand("mariadb", db.Host, db.Port, db, name)...)
}

// imageCLI runs the client that comes with the server, in another container.
func imageCLI(program string) client {
	return func(t *testing.T, db *database.Handle, name string) {
		docker.Default(t).Run(t, docker.Options{
			Image:    db.Image,
			Command:  cliCommand(program, db.Inside.Host, db.Inside.Port, db, name),
			Networks: []docker.Link{{Network: db.Inside.Network}},
		})
	}
}
