package postgres

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// shellParameters are the connection parameters that pgx takes from the shell's
// variables, each with the value that it has when its variable is not set. Host,
// port, user, password and database are not here, because our URLs give them.
var shellParameters = map[string]struct{ name, unset string }{
	"PGAPPNAME":            {"application_name", ""},
	"PGCHANNELBINDING":     {"channel_binding", "prefer"},
	"PGCONNECT_TIMEOUT":    {"connect_timeout", "0"},
	"PGMAXPROTOCOLVERSION": {"max_protocol_version", ""},
	"PGMINPROTOCOLVERSION": {"min_protocol_version", ""},
	"PGOPTIONS":            {"options", ""},
	"PGREQUIREAUTH":        {"require_auth", ""},
	"PGSERVICE":            {"service", emptyService},
	"PGSSLCERT":            {"sslcert", ""},
	"PGSSLCERTMODE":        {"sslcertmode", "allow"},
	"PGSSLKEY":             {"sslkey", ""},
	"PGSSLMODE":            {"sslmode", "prefer"},
	"PGSSLNEGOTIATION":     {"sslnegotiation", "postgres"},
	"PGSSLPASSWORD":        {"sslpassword", ""},
	"PGSSLROOTCERT":        {"sslrootcert", ""},
	"PGSSLSNI":             {"sslsni", "1"},
	"PGTARGETSESSIONATTRS": {"target_session_attrs", "any"},
	"PGTZ":                 {"timezone", ""},
}

// parseConfig reads a URL as pgx would in a shell with none of libpq's variables.
// What they say is meant for the user's own servers, and a template that they had
// changed would reach every later process.
//
// pgx cannot be told to ignore them, but a URL's parameters come first.
func parseConfig(dsn string) (*pgx.ConnConfig, error) {
	address, query, _ := strings.Cut(dsn, "?")
	given, _ := url.ParseQuery(query) // pgx reports what is wrong with it
	overrides := url.Values{}
	for variable, p := range shellParameters {
		if _, set := os.LookupEnv(variable); set && !given.Has(p.name) {
			overrides.Set(p.name, p.unset)
		}
	}
	if overrides.Has("service") {
		path, err := emptyServiceFile()
		if err != nil {
			return nil, fmt.Errorf("overriding PGSERVICE: %w", err)
		}
		overrides.Set("servicefile", path)
	}
	if len(overrides) > 0 {
		dsn = address + "?" + strings.TrimSuffix(encode(overrides)+"&"+query, "&")
	}
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return nil, withoutConnString(err)
	}
	for name := range overrides { // pgx sends the server those that it does not use itself
		delete(config.RuntimeParams, name)
	}
	return config, nil
}

// emptyService sets nothing. Once PGSERVICE is set, pgx insists on some service.
const emptyService = "none"

func emptyServiceFile() (string, error) {
	dir, err := state.Dir("postgres")
	if err != nil {
		return "", err
	}
	// Without truncation, a process that reads the file meanwhile sees all of it.
	file, err := os.OpenFile(filepath.Join(dir, "pg_service.conf"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = file.WriteString("[" + emptyService + "]\n")
	return file.Name(), err
}

// takeCertificates gives an existing server's URL the shell's certificate files,
// if the URL asks for TLS and does not name its own.
func takeCertificates(parameters url.Values) {
	if mode := parameters.Get("sslmode"); mode != "require" && !strings.HasPrefix(mode, "verify-") {
		return
	}
	for _, variable := range []string{"PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY"} {
		if name, path := shellParameters[variable].name, os.Getenv(variable); path != "" && !parameters.Has(name) {
			parameters.Set(name, path)
		}
	}
}
