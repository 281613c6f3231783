package mysqlfamily

import (
	_ "embed"
	"strconv"
	"strings"

	"github.com/zukhruf-testing/zukhruf/internal/inventory"
	"github.com/zukhruf-testing/zukhruf/internal/lease"
)

var (
	//go:embed scripts/ledger.sh
	ledgerScript string
	//go:embed scripts/reap.sh
	reapScript string
	//go:embed scripts/list.sh
	listScript string
)

func (f *flavor) scripts() inventory.Scripts {
	variables := strings.Join([]string{
		"client=" + f.name,
		`export MYSQL_PWD="$` + f.prefix + `ROOT_PASSWORD"`,
		"prefix=" + lease.NamePrefix,
		"owner_lock=" + ownerLock(""),
		"hash_digits=" + strconv.Itoa(loginHashDigits),
	}, "\n") + "\n"
	return inventory.Scripts{Reap: variables + ledgerScript + reapScript, List: variables + ledgerScript + listScript}
}
