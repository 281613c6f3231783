// Package existing lets the command zukhruf list and clean a server that a URL variable names.
//
// The command links no driver, since every user would then depend on all of them. So it
// builds a small program that imports the dialect, from the user's own module, and runs that.
package existing

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/sys/reexec"
)

// Dialects and Services name the packages whose New can use an existing server.
var (
	Dialects = []string{"postgres", "mysql", "mariadb", "sqlserver", "clickhouse"}
	Services = []string{"mongodb", "rabbitmq", "s3"}
)

// timeout bounds one request to a server.
const timeout = 2 * time.Minute

// Variable returns the name of the variable that holds the URL of a dialect's server.
func Variable(dialect string) string { return "ZUKHRUF_TESTING_" + strings.ToUpper(dialect) + "_URL" }

func role(dialect string) reexec.Role { return reexec.Role("existing-" + dialect) }

// Prune drops the named databases of the server at url, unless they have changed since they
// were listed. It returns those that remain.
type Prune func(ctx context.Context, url string, drop []inventory.Database) ([]inventory.Database, error)

// Serve is the program's side of a [Server]. Call it from the dialect's init function.
func Serve(dialect string, prune Prune) {
	role(dialect).Serve(func([]string) error {
		var drop []inventory.Database
		if err := json.NewDecoder(os.Stdin).Decode(&drop); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.Background(), timeout)
		defer cancel()
		left, err := prune(ctx, os.Getenv(Variable(dialect)), drop)
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(left)
	})
}

// Server is the server that a dialect's variable names.
type Server struct{ dialect, dir string }

const program = `package main

import _ "github.com/zukhruf-testing/zukhruf/%s"

func main() { panic("the package is older than this command") }
`

// Open builds the dialect's program. The caller must call Close.
func Open(ctx context.Context, dialect string) (*Server, error) {
	dir, err := os.MkdirTemp("", "zukhruf-"+dialect)
	if err != nil {
		return nil, err
	}
	s, source := &Server{dialect, dir}, filepath.Join(dir, "main.go")
	if err := os.WriteFile(source, fmt.Appendf(nil, program, dialect), 0o600); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", s.program(), source).CombinedOutput(); err != nil {
		return nil, errors.Join(fmt.Errorf("run this command in a module whose tests use the package %s, since it needs that package's driver: %w: %s",
			dialect, err, bytes.TrimSpace(output)), s.Close())
	}
	return s, nil
}

func (s *Server) program() string { return filepath.Join(s.dir, "program.exe") }

// Close removes the program.
func (s *Server) Close() error { return os.RemoveAll(s.dir) }

// Databases lists the databases that tests have made on the server.
func (s *Server) Databases(ctx context.Context) ([]inventory.Database, error) {
	return s.Prune(ctx, nil)
}

// Prune is the dialect's [Prune].
func (s *Server) Prune(ctx context.Context, drop []inventory.Database) (left []inventory.Database, err error) {
	request, err := json.Marshal(drop)
	if err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	cmd := role(s.dialect).CommandOf(s.program())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(request), &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if err := cmd.Wait(); err != nil && stderr.Len() > 0 {
		return nil, errors.New(strings.TrimSpace(stderr.String()))
	} else if err != nil {
		return nil, err
	}
	return left, json.Unmarshal(stdout.Bytes(), &left)
}
