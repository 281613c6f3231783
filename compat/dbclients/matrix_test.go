//go:build engine

package dbclients_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/database"
	"github.com/zukhruf-testing/zukhruf/schema"
)

const (
	// product is the one seed row. It survives only on a connection that uses all of UTF-8.
	product = "thé 茶 🍵"
	// rolePassword has the characters that mean something in a URL or a DSN.
	rolePassword = `p@ss:/?#&=+%41 "(x)`

	tables = `
		CREATE TABLE products (name varchar(40) NOT NULL);
		CREATE TABLE orders (client varchar(40) PRIMARY KEY, product varchar(40) NOT NULL, login varchar(100) NOT NULL);
		INSERT INTO products VALUES ('` + product + `');`

	selectProduct = "SELECT name, CURRENT_USER FROM products"
)

// A client connects to db in the way that its users would. It runs selectProduct,
// and inserts a row into orders with its own name and the two values that it read.
type client func(t *testing.T, db *database.Handle, name string)

// orderScript is a client's whole job in SQL, for those that only run scripts.
func orderScript(name string) string {
	return fmt.Sprintf("%s; INSERT INTO orders SELECT '%s', name, CURRENT_USER FROM products;", selectProduct, name)
}

// defaultImage leaves the choice of image to the dialect.
const defaultImage = ""

// An acquisition is a dialect's New or Start.
type acquisition func(t testing.TB, image string, s schema.Schema) *database.Handle

// A matrix is one dialect, with the images and clients to try.
type matrix struct {
	images            []string
	shared, dedicated acquisition
	createRole        string // SQL with the verbs %[1]s for a name and %[2]s for a password
	clients           map[string]client
}

func (m matrix) run(t *testing.T) {
	for _, image := range m.images {
		t.Run(cmp.Or(image, "default"), func(t *testing.T) {
			t.Parallel()
			m.runOn(t, image)
		})
	}
}

// runOn tries each client against New, Start and As. It uses two servers: one
// shared and one dedicated.
func (m matrix) runOn(t *testing.T, image string) {
	// Each client has a role of its own. MySQL authenticates an account's first
	// login in another way than later ones, and every client must manage the first.
	script := tables
	for _, name := range slices.Sorted(maps.Keys(m.clients)) {
		script += fmt.Sprintf(m.createRole, roleOf(name), rolePassword)
	}
	shop := schema.SQL(script)

	t.Run("New", func(t *testing.T) {
		m.forEachClient(t, func(t *testing.T, name string) {
			db := m.shared(t, image, shop)
			m.clients[name](t, db, name)
			wantOrder(t, db, name, db.User)
		})
	})
	t.Run("Start", func(t *testing.T) {
		db := m.dedicated(t, image, shop)
		m.forEachClient(t, func(t *testing.T, name string) {
			m.clients[name](t, db, name)
			wantOrder(t, db, name, db.User)
		})
	})
	t.Run("As", func(t *testing.T) {
		db := m.shared(t, image, shop)
		m.forEachClient(t, func(t *testing.T, name string) {
			m.clients[name](t, db.As(roleOf(name), rolePassword), name)
			wantOrder(t, db, name, roleOf(name))
		})
	})
}

func (m matrix) forEachClient(t *testing.T, test func(t *testing.T, name string)) {
	for name := range m.clients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

func roleOf(clientName string) string {
	return "app_" + strings.ToLower(strings.ReplaceAll(clientName, "-", "_"))
}

// wantOrder reads what a client wrote, through the handle's own pool.
func wantOrder(t *testing.T, db *database.Handle, name, wantUser string) {
	t.Helper()
	var gotProduct, login string
	query := fmt.Sprintf("SELECT product, login FROM orders WHERE client = '%s'", name)
	if err := db.DB.QueryRowContext(t.Context(), query).Scan(&gotProduct, &login); err != nil {
		t.Fatalf("reading the client's order: %v", err)
	}
	if gotProduct != product {
		t.Errorf("the client ordered %q, want %q", gotProduct, product)
	}
	// MySQL and MariaDB name an account as user@host.
	if user, _, _ := strings.Cut(login, "@"); user != wantUser {
		t.Errorf("the client was logged in as %q, want %q", login, wantUser)
	}
}
