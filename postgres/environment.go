package postgres

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// envParameters maps each libpq variable that pgx reads to its connection
// parameter, and to the value that the parameter has when the variable is not
// set. Host, port, user, password and database are left out, because our URLs
// give them.
var envParameters = map[string]struct{ name, unset string }{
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

// parseConfig parses a URL as pgx would if none of libpq's variables were set.
// Those variables are meant for the user's own servers. If one of them affected
// a template, such as PGTZ, every later process would get the changed template.
func parseConfig(dsn string) (*pgx.ConnConfig, error) {
	return parseWith(dsn, pgx.ParseConfig, func(c *pgx.ConnConfig) *pgx.ConnConfig { return c })
}

// parseWith is parseConfig for any of pgx's configurations. pgx cannot be told
// to ignore the variables, so each is overridden by a URL parameter.
func parseWith[C any](dsn string, parse func(string) (*C, error), connConfig func(*C) *pgx.ConnConfig) (*C, error) {
	address, query, _ := strings.Cut(dsn, "?")
	given, _ := url.ParseQuery(query) // pgx reports what is wrong with it
	overrides := url.Values{}
	for variable, p := range envParameters {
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
	config, err := parse(dsn)
	if err != nil {
		return nil, withoutConnString(err)
	}
	conn := connConfig(config)
	for name := range overrides { // pgx would send the server any that it does not know
		delete(conn.RuntimeParams, name)
	}
	conn.DialFunc = engine.Dial(conn.DialFunc)
	return config, nil
}

// emptyService names a connection service that sets nothing. Once PGSERVICE is
// set, pgx fails unless it finds some service.
const emptyService = "none"

func emptyServiceFile() (string, error) {
	dir, err := state.Dir("postgres")
	if err != nil {
		return "", err
	}
	// The file is not truncated, so a process that reads it during the write still
	// sees all of it.
	file, err := os.OpenFile(filepath.Join(dir, "pg_service.conf"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = file.WriteString("[" + emptyService + "]\n")
	return file.Name(), err
}

// addEnvCertificates adds the certificate files that libpq's variables name to
// an existing server's URL, if the URL asks for TLS and does not name its own.
func addEnvCertificates(parameters url.Values) {
	if mode := parameters.Get("sslmode"); mode != "require" && !strings.HasPrefix(mode, "verify-") {
		return
	}
	for _, variable := range []string{"PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY"} {
		if name, path := envParameters[variable].name, os.Getenv(variable); path != "" && !parameters.Has(name) {
			parameters.Set(name, path)
		}
	}
}
