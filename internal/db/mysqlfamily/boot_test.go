package mysqlfamily

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

func TestOnlyATriedOfficialMySQLBootsWithNoTemporaryServer(t *testing.T) {
	for _, c := range []struct {
		image, major string
		want         bool
	}{
		{"mysql:lts", "9.7", true},
		{"docker.io/library/mysql:8.4.10", "8.4", true},
		{"mysql:latest", "5.7", false},
		{"mysql:8", "8.0", false},
		{"mysql:latest", "innovation", false},
		{"mysql:patched", "8.4", false},
		{"acme/mysql:8.4", "8.4", false},
	} {
		config := sqldb.Config{Image: c.image, User: "root", Database: "test"}
		if err := json.Unmarshal([]byte(`{"Config": {"Env": ["MYSQL_MAJOR=`+c.major+`"]}}`), &config.Inspected); err != nil {
			t.Fatal(err)
		}
		if got := needsNoTemporaryServer(config); got != c.want {
			t.Errorf("%s of the series %s: got %t, want %t", c.image, c.major, got, c.want)
		}
	}
}

// If it varied, no two processes would share a MariaDB server.
func TestTheTemporaryCertificateIsAlwaysTheSame(t *testing.T) {
	first, err := temporaryCertificate()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := tls.X509KeyPair(first, first); err != nil {
		t.Error(err)
	}
	if second, err := temporaryCertificate(); err != nil || !bytes.Equal(first, second) {
		t.Errorf("a second call gives %s, %v; want %s", second, err, first)
	}
}
