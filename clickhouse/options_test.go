package clickhouse_test

import (
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/clickhouse"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestAnImageIsRequired(t *testing.T) {
	t.Setenv("ZUKHRUF_TESTING_CLICKHOUSE_URL", "")
	spytest.Fails(t, func(t testing.TB) { clickhouse.New(t, clickhouse.Options{}) }, "Options.Image is required")
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]string{
		"http://default:secret@127.0.0.1:1":                        "native port",
		"clickhouse://default:secret@127.0.0.1:1,127.0.0.1:2":      "several hosts",
		"clickhouse://default:secret%@127.0.0.1:1":                 "URL",
		"clickhouse://default:secret@127.0.0.1:1?dial_timeout=now": "dial timeout",
	} {
		log := spytest.Fails(t, func(t testing.TB) { clickhouse.New(t, clickhouse.Options{URL: url}) }, want)
		if strings.Contains(log, "secret") {
			t.Errorf("the failure shows the password: %s", log)
		}
	}
}
