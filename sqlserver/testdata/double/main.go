// Command double is the server of the stand-in image that the engine tests build.
// It boots as the real one does, with the same lines in its log.
//
// With FORCE_ENCRYPTION set, it requires TLS. With the arguments "run BATCH", it
// is a client, which sends the batch to the server in its container.
package main

import (
	"cmp"
	"crypto/tls"
	"database/sql"
	"fmt"
	"log"
	"net"
	"net/http/httptest"
	"net/url"
	"os"
	"time"

	_ "github.com/microsoft/go-mssqldb"

	"github.com/zukhruf-testing/zukhruf/sqlserver/internal/double"
)

func main() {
	o := double.Options{Password: os.Getenv("MSSQL_SA_PASSWORD"), Faults: double.Faults{ModelLocked: 2}}
	if len(os.Args) == 3 && os.Args[1] == "run" {
		run(o.Password, os.Args[2])
		return
	}
	if baked, err := os.ReadFile("/var/opt/mssql/data/master.mdf"); err == nil {
		o.Password = string(baked)
	} else {
		fmt.Println("Did not find an existing master data file.")
	}
	if os.Getenv("FORCE_ENCRYPTION") != "" {
		certified := httptest.NewTLSServer(nil) // only for its certificate
		certified.Close()
		o.TLS = &tls.Config{Certificates: certified.TLS.Certificates, MaxVersion: tls.VersionTLS12}
	}
	fmt.Println("Server process ID is 408.")
	listener, err := net.Listen("tcp", ":"+cmp.Or(os.Getenv("MSSQL_TCP_PORT"), "1433"))
	if err != nil {
		log.Fatal(err)
	}
	o.Recovered = func() { fmt.Println("Recovery is complete.") }
	if collation := os.Getenv("MSSQL_COLLATION"); collation == "" {
		o.Faults.Booting = 3
	} else {
		changeCollation(listener.(*net.TCPListener), collation)
		o.Recovered()
	}
	double.Serve(listener, o)
}

// changeCollation takes a second. A session that comes meanwhile ends the server.
func changeCollation(listener *net.TCPListener, collation string) {
	fmt.Printf("Attempting to change default collation to %s.\n", collation)
	_ = listener.SetDeadline(time.Now().Add(time.Second))
	if _, err := listener.Accept(); err == nil {
		log.Fatal("Error: 3434. Cannot change sort order or locale.")
	}
	_ = listener.SetDeadline(time.Time{})
	fmt.Println("The default collation was successfully changed.")
}

func run(password, batch string) {
	u := url.URL{Scheme: "sqlserver", User: url.UserPassword("sa", password), Host: "127.0.0.1", RawQuery: "encrypt=disable"}
	db, err := sql.Open("sqlserver", u.String())
	if err == nil {
		_, err = db.Exec(batch)
	}
	if err != nil {
		log.Fatal(err)
	}
}
