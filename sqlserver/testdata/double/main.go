// Command double is the server of the stand-in image that the engine tests build.
package main

import (
	"log"
	"net"
	"os"

	"github.com/zukhruf-testing/zukhruf/sqlserver/internal/double"
)

func main() {
	listener, err := net.Listen("tcp", ":1433")
	if err != nil {
		log.Fatal(err)
	}
	double.Serve(listener, os.Getenv("MSSQL_SA_PASSWORD"), double.Faults{Booting: 3, ModelLocked: 2})
}
