package mysql_test

import (
	"testing"

	"github.com/zukhruf-testing/zukhruf/mysql"
	"github.com/zukhruf-testing/zukhruf/schema"
)

var t *testing.T // stands for the test's

func ExampleNew() {
	db := mysql.New(t, mysql.Options{
		Schema: schema.SQL("CREATE TABLE users (id INT AUTO_INCREMENT PRIMARY KEY, name TEXT)"),
	})
	if _, err := db.DB.ExecContext(t.Context(), "INSERT INTO users (name) VALUES (?)", "Ada"); err != nil {
		t.Fatal(err)
	}
}

func ExampleStart() {
	db := mysql.Start(t, mysql.Options{Settings: map[string]string{"max_connections": "20"}})
	if _, err := db.DB.ExecContext(t.Context(), "SET GLOBAL read_only = ON"); err != nil {
		t.Fatal(err)
	}
}
