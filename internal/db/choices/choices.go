// Package choices says in which ways a database can run on this machine.
package choices

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/zukhruf-testing/zukhruf/internal/db/existing"
	"github.com/zukhruf-testing/zukhruf/internal/engine"
	"github.com/zukhruf-testing/zukhruf/internal/engine/kubernetes"
	"github.com/zukhruf-testing/zukhruf/internal/engine/local"
)

// engineTimeout is short, because the caller has usually waited for the engine already.
const engineTimeout = 3 * time.Second

var programs = map[string]local.Search{"postgres": local.Postgres, "mysql": local.MySQL, "mariadb": local.MariaDB}

// Choice is one way to run a database.
type Choice struct {
	Way   string // with the variable that chooses it
	Works bool
	Why   string // what was found, or what is missing
}

// List holds a dialect's choices.
type List []Choice

// String returns an indented line for each choice.
func (l List) String() string {
	var lines strings.Builder
	for _, c := range l {
		fmt.Fprintf(&lines, "  %-3s  %s: %s\n", map[bool]string{true: "yes", false: "no"}[c.Works], c.Way, c.Why)
	}
	return lines.String()
}

// Of returns a dialect's choices. image is the one that the test asks for, or "". tryURL
// says why the server in the dialect's variable cannot be used, and is called if that is set.
func Of(ctx context.Context, dialect, image string, tryURL func() error) List {
	list := List{inContainer(ctx)}
	if search, ok := programs[dialect]; ok {
		program, err := search.Find(ctx, image)
		list = append(list, choice("as a local process ("+engine.ChoiceVariable+"=local)", program.String(), err))
	}
	variable := existing.Variable(dialect)
	server := Choice{Way: "on a server that you run (" + variable + ")", Why: "the variable is not set"}
	if os.Getenv(variable) != "" {
		server = choice(server.Way, "it answers", tryURL())
	}
	return append(list, server)
}

func inContainer(ctx context.Context) Choice {
	way := "in a container (DOCKER_HOST, or the Docker CLI's context)"
	if os.Getenv(engine.ChoiceVariable) == kubernetes.Scheme {
		way = "in a pod (" + engine.ChoiceVariable + "=" + kubernetes.Scheme + ")"
	}
	endpoint, _, err := engine.Select()
	if err != nil {
		return choice(way, "", err)
	}
	ctx, cancel := context.WithTimeout(ctx, engineTimeout)
	defer cancel()
	switch e, err := engine.Open(ctx, endpoint); {
	case err != nil:
		return Choice{Way: way, Why: "no engine answers at " + endpoint.Host}
	case e.Emulated():
		return Choice{Way: way, Why: endpoint.Host + " is the emulator"}
	}
	return choice(way, "the engine at "+endpoint.Host+" answers", nil)
}

func choice(way, found string, err error) Choice {
	if err != nil {
		found = strings.Join(strings.Fields(err.Error()), " ")
	}
	return Choice{way, err == nil, found}
}
