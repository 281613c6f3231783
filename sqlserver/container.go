package sqlserver

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/zukhruf-testing/zukhruf/internal/container"
	"github.com/zukhruf-testing/zukhruf/internal/db/sqldb"
)

const (
	port = 1433
	// requiredMemory is the least memory with which the server starts.
	requiredMemory = 2000 << 20
	bootTimeout    = 3 * time.Minute
)

// containerOptions uses no tmpfs: before SQL Server 2025, the server cannot
// open its files on one.
func containerOptions(c sqldb.Config) (container.Options, error) {
	switch {
	case c.User != "sa":
		return container.Options{}, fmt.Errorf(`Options.User: the image has only "sa", not %q; create a login in the schema, and use Handle.As`, c.User)
	case c.Password != "" && !complexEnough(c.Password):
		return container.Options{}, errors.New("Options.Password: SQL Server needs 8 to 128 characters, from three of upper case, lower case, digits and symbols")
	case len(c.Settings) > 0:
		return container.Options{}, errors.New("Options.Settings: the image takes its settings from MSSQL_… variables, in Options.Env")
	case c.Memory < requiredMemory:
		return container.Options{}, fmt.Errorf("SQL Server needs 2 GiB of memory, and Options.Memory allows %d MiB", c.Memory>>20)
	}
	o := container.Options{Port: port, Env: map[string]string{"ACCEPT_EULA": "Y"}, Ready: booted(c), ReadyTimeout: bootTimeout}
	if given := c.Variable("MSSQL_TCP_PORT"); given != "" {
		var err error
		if o.Port, err = strconv.Atoi(given); err != nil {
			return o, fmt.Errorf("MSSQL_TCP_PORT is %q, which is not a port", given)
		}
	}
	if c.Variable("MSSQL_MEMORY_LIMIT_MB") == "" {
		// Older images do not see the container's limit.
		o.Env["MSSQL_MEMORY_LIMIT_MB"] = strconv.FormatInt(max(2048, c.Memory>>20*2/3), 10)
	}
	return o, nil
}

func complexEnough(password string) bool {
	classes := 0
	isSymbol := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for _, class := range []func(rune) bool{unicode.IsUpper, unicode.IsLower, unicode.IsDigit, isSymbol} {
		if strings.ContainsFunc(password, class) {
			classes++
		}
	}
	length := utf8.RuneCountInString(password)
	return classes >= 3 && length >= 8 && length <= 128
}
