package emulator

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/events"

	"github.com/zukhruf-testing/zukhruf/emulator/internal/accounts"
	"github.com/zukhruf-testing/zukhruf/emulator/internal/refusal"
	"github.com/zukhruf-testing/zukhruf/emulator/service"
)

// topColumns has the columns of ps for each of its arguments that are modelled.
var topColumns = map[string]string{
	"-ef": "UID PID PPID C STIME TTY TIME CMD",
	"aux": "USER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND",
}

func listProcesses(call *service.Call) error {
	arguments := cmp.Or(call.Query().Get("ps_args"), "-ef")
	top := container.TopResponse{Titles: strings.Fields(topColumns[arguments]), Processes: [][]string{}}
	if err := call.Update(func(tx *service.Tx) error {
		c, err := requestedContainer(call, tx)
		switch {
		case err != nil:
			return err
		case !c.running():
			return errNotRunning(c)
		case c.Status == container.StateRestarting:
			return errRestarting(c)
		case c.scripted():
			return refusal.NotModelled("top in a scripted container, which has no processes,")
		case len(top.Titles) == 0:
			return refusal.NotModelled("top with other ps_args than %s", strings.Join(slices.Sorted(maps.Keys(topColumns)), " or "))
		}
		for _, p := range liveStateOf(tx).processesOf(c.ID) {
			top.Processes = append(top.Processes, p.row(top.Titles))
		}
		c.emit(tx, events.ActionTop)
		return nil
	}); err != nil {
		return err
	}
	return call.JSON(http.StatusOK, top)
}

// processesOf returns the processes of a container's current run, by their ids.
func (live *liveState) processesOf(id string) []*processEntry {
	run := live.currentRun(id)
	entries := slices.DeleteFunc(live.shared.processes.entries(), func(p *processEntry) bool { return p.run != run })
	// After a shell's exec, the command has the shell's id and takes its place.
	slices.SortFunc(entries, func(a, b *processEntry) int { return cmp.Or(a.pid-b.pid, b.depth-a.depth) })
	return slices.CompactFunc(entries, func(a, b *processEntry) bool { return a.pid == b.pid })
}

func (p *processEntry) row(titles []string) (row []string) {
	account := accounts.Lookup(p.user)
	user, started := cmp.Or(account.User, strconv.Itoa(account.UID)), p.started.UTC().Format("15:04")
	values := map[string]string{
		"UID": user, "USER": user, "PID": strconv.Itoa(p.pid), "STIME": started, "START": started, "CMD": p.command, "COMMAND": p.command,
		"TTY": "?", "STAT": "S", "TIME": "00:00:00", "%CPU": "0.0", "%MEM": "0.0",
	}
	for _, title := range titles {
		row = append(row, cmp.Or(values[title], "0"))
	}
	return row
}
