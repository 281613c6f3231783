//go:build engine

package cli_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/cli"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/postgres"
)

func TestDoctorReachesAPublishedPort(t *testing.T) {
	command(t, "doctor", 0, "a container's published port answers")
	command(t, "doctor -image 127.0.0.1:1/none", 1, "give -image a BusyBox image")
}

func TestPsShowsAServersDatabases(t *testing.T) {
	db := postgres.New(t, postgres.Options{})
	var output, warnings bytes.Buffer // other tests' servers may go while it looks
	cli.Main([]string{"ps", "-json"}, &output, &warnings)
	var got struct {
		Servers []struct {
			ID        string
			Idle      bool
			Databases []struct {
				Name, State string
				Bytes       int64
			}
		}
	}
	expect.NoError(t, json.Unmarshal(output.Bytes(), &got))
	for _, server := range got.Servers {
		for _, d := range server.Databases {
			if server.ID == db.ContainerID && !server.Idle && d.Name == db.Name && d.State == "leased" && d.Bytes > 1<<20 {
				return
			}
		}
	}
	t.Errorf("%s is not listed as leased on a server in use:\n%s%s", db.Name, &output, &warnings)
}
