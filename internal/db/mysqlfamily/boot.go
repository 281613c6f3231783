package mysqlfamily

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	_ "embed"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"time"
)

var (
	//go:embed boot/common.bash
	commonBoot string
	//go:embed boot/mysql.bash
	mysqlBoot string
	//go:embed boot/mariadb.bash
	mariadbBoot string
)

// bootFunctions implements sqldb.Dialect.BootFunctions.
func (f *flavor) bootFunctions() (string, error) {
	if f == &mysqlFlavor {
		return "zukhruf_data=" + dataFolder + "\n" + commonBoot + mysqlBoot, nil
	}
	certificate, err := temporaryCertificate()
	return fmt.Sprintf("zukhruf_certificate='%s'\n%s%s", certificate, commonBoot, mariadbBoot), err
}

// temporaryCertificate returns a self-signed certificate and its key, in PEM, for
// the entrypoint's temporary server. The key is no secret, since that server listens
// only on a socket inside its container. The result is the same in every process,
// because it is part of a shared server's fingerprint.
func temporaryCertificate() ([]byte, error) {
	const name = "temporary server"
	seed := sha256.Sum256([]byte(name))
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), seed[:])
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	// With no source of randomness, the signature is deterministic.
	certificate, signErr := x509.CreateCertificate(nil, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), errors.Join(signErr, keyErr)
}
