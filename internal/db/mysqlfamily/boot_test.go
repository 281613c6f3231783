package mysqlfamily

import (
	"bytes"
	"crypto/tls"
	"testing"
)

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
