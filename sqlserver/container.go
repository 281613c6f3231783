package sqlserver

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/acquire"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

const (
	port = 1433
	// leastMemory is the least with which the server agrees to start.
	leastMemory = 2000 << 20
)

// container has no tmpfs: before SQL Server 2025, the server cannot open its files on one.
func container(c lease.Config) (docker.Options, error) {
	switch {
	case c.User != "sa":
		return docker.Options{}, fmt.Errorf(`Options.User: the image has only "sa", not %q; create a login in the schema, and use Handle.As`, c.User)
	case c.Password != "" && !complexEnough(c.Password):
		return docker.Options{}, errors.New("Options.Password: SQL Server needs 8 to 128 characters, from three of upper case, lower case, digits and symbols")
	case len(c.Settings) > 0:
		return docker.Options{}, errors.New("Options.Settings: the image takes its settings from MSSQL_… variables, in Options.Env")
	case c.Memory < leastMemory:
		return docker.Options{}, fmt.Errorf("SQL Server needs 2 GiB of memory, and Options.Memory or the engine allows %d MiB", c.Memory>>20)
	}
	env := map[string]string{
		"ACCEPT_EULA": "Y",
		// Older images do not see the container's limit.
		"MSSQL_MEMORY_LIMIT_MB": strconv.FormatInt(max(2048, c.Memory>>20*2/3), 10),
	}
	if !strings.Contains(c.Image, "azure-sql-edge") {
		env["MSSQL_PID"] = "Express"
	}
	return docker.Options{Port: port, Env: env, ReadyTimeout: 3 * time.Minute}, nil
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

func platform(image string) string {
	if strings.Contains(image, "mssql/server") {
		return "linux/amd64"
	}
	return ""
}

// armDefaults holds the default image of each ARM engine that has been tried, by its host.
var armDefaults sync.Map

// pickImage finds out whether an ARM engine can run the full image by running it.
func pickImage(t testing.TB, e *docker.Engine, given string) (string, error) {
	t.Helper()
	inner := (*engine.Engine)(e)
	if given != "" {
		return given, nil
	}
	if !slices.Contains([]string{"aarch64", "arm64"}, inner.Info().Architecture) {
		return FullImage, nil
	}
	if image, tried := armDefaults.Load(inner.Endpoint().Host); tried {
		return image.(string), nil
	}
	ctx, cancel := acquire.Context(t)
	defer cancel()
	trial := e.Start(t, docker.Options{Image: FullImage, Platform: platform(FullImage), Entrypoint: []string{"true"}})
	exitCode, err := trial.Wait(ctx)
	if err = errors.Join(err, trial.Cleanup(ctx)); err != nil {
		return "", fmt.Errorf("trying whether the engine runs linux/amd64 images: %w", err)
	}
	image := FullImage
	if exitCode != 0 {
		image = EdgeImage
	}
	armDefaults.Store(inner.Endpoint().Host, image)
	return image, nil
}
