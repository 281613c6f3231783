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
	"regexp"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

var (
	//go:embed boot/common.bash
	commonBoot string
	//go:embed boot/mysql.bash
	mysqlBoot string
	//go:embed boot/mysql_official.bash
	officialMySQLBoot string
	//go:embed boot/mariadb.bash
	mariadbBoot string
)

// bootFunctions implements sqldb.Dialect.BootFunctions.
func (f *flavor) bootFunctions(c sqldb.Config) (string, error) {
	if f == &mysqlFlavor && needsNoTemporaryServer(c) {
		return commonBoot + officialMySQLBoot, nil
	} else if f == &mysqlFlavor {
		return "zukhruf_data=" + dataFolder + "\n" + commonBoot + mysqlBoot, nil
	}
	certificate, err := temporaryCertificate()
	return fmt.Sprintf("zukhruf_certificate='%s'\n%s%s", certificate, commonBoot, mariadbBoot), err
}

var (
	// officialMySQL matches the names of the official image.
	officialMySQL = regexp.MustCompile(`^(docker\.io/)?(library/)?mysql:(lts|latest|[\d.]+)(@.*)?$`)
	// triedMajor matches the series whose initialisation is known to run the statements. A tag
	// such as latest does not say the series: it may have been pulled years ago, or be a new one.
	triedMajor = regexp.MustCompile(`^(8\.4|9\.\d+)$`)
	plainText  = regexp.MustCompile(`^[\w-]*$`)
)

// needsNoTemporaryServer reports whether mysqld --initialize can run the entrypoint's
// statements with the same result. An image of another name may have a changed
// entrypoint. Settings may name plugins, which the initialisation does not load. A
// dedicated server's binary log would lack the statements. Names and passwords must be
// plain, because the server splits a file of statements less carefully than its client.
func needsNoTemporaryServer(c sqldb.Config) bool {
	return officialMySQL.MatchString(c.Image) && triedMajor.MatchString(c.ImageEnv("MYSQL_MAJOR")) &&
		!c.Dedicated && len(c.Env)+len(c.Settings) == 0 && plainText.MatchString(c.User+c.Password+c.Database)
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
