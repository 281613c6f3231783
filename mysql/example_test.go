//go:build engine

package mysql_test

import (
	"fmt"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/exampletest"
	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var migrations = schema.SQL(`
	CREATE TABLE items (id INT AUTO_INCREMENT PRIMARY KEY, name TEXT);
	INSERT INTO items (name) VALUES ('tea');`)

func ExampleNew() {
	exampletest.Run(func(t testing.TB) {
		db := mysql.New(t, mysql.Options{Schema: migrations})
		fmt.Println(db.Query(t.Context(), "SELECT id, name FROM items"))
	})
	// Output: [map[id:1 name:tea]] <nil>
}

func ExampleStart() {
	exampletest.Run(func(t testing.TB) {
		db := mysql.Start(t, mysql.Options{})
		fmt.Println(db.Query(t.Context(), "SET GLOBAL max_connections = 20"))
	})
	// Output: [] <nil>
}
