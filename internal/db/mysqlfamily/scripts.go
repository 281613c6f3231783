package mysqlfamily

import (
	_ "embed"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/db/ledger"
	"github.com/zukhruf-testing/zukhruf/internal/run/inventory"
)

var (
	//go:embed scripts/ledger.sh
	ledgerScript string
	//go:embed scripts/reap.sh
	reapScript string
	//go:embed scripts/list.sh
	listScript string
	//go:embed scripts/discard.sh
	discardScript string
)

func (f *flavor) scripts() inventory.Scripts {
	variables := strings.Join([]string{
		"client=" + f.name,
		`export MYSQL_PWD="$` + f.prefix + `ROOT_PASSWORD"`,
		"prefix=" + ledger.NamePrefix,
		"owner_lock=" + ownerLock(""),
		"locked_out=" + strconv.Itoa(inventory.LockedOutCode),
		"hash_digits=" + strconv.Itoa(loginHashDigits),
	}, "\n") + "\n"
	return inventory.Scripts{
		Keep:    variables + ledgerScript + `sql -e "UPDATE $ledger SET state = 'kept' WHERE run = '$1' AND name = '$2' AND state = 'leased'"`,
		Reap:    variables + ledgerScript + reapScript,
		List:    variables + ledgerScript + listScript,
		Discard: variables + ledgerScript + discardScript,
	}
}

// client returns the script for sqldb.Dialect.Client. It sets a locale, without
// which the client's line editor drops all but ASCII.
func (f *flavor) client() string {
	return `LANG=C.UTF-8 MYSQL_PWD=$ZUKHRUF_PASSWORD exec ` + f.name +
		` ${ZUKHRUF_ROOT:+--no-defaults} --user="$ZUKHRUF_USER" --database="$ZUKHRUF_DATABASE" --default-character-set=utf8mb4 "$@"`
}
