package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/async"
	"github.com/zukhruf-testing/zukhruf/internal/run"
)

// reaperTimeout is how long prune waits for the cleanup of tests that have just ended.
const reaperTimeout = 2 * time.Minute

// errInUse marks a thing that turned out to be in use, and was left alone.
var errInUse = errors.New("it is in use")

// pruner holds the flags and the output of one prune command.
type pruner struct {
	dryRun, servers, caches bool
	olderThan               time.Duration
	server                  string // the start of an id

	ended []string // the ids of runs that have ended and have kept fixtures

	out     io.Writer
	mu      sync.Mutex
	printed bool
	// awayEngines has the lines about engines that do not answer, so that each is printed once.
	awayEngines sync.Map
}

func pruneCommand(flags *flag.FlagSet) func(context.Context, io.Writer) error {
	var p pruner
	flags.BoolVar(&p.dryRun, "dry-run", false, "say what would be removed, and remove nothing")
	flags.BoolVar(&p.servers, "servers", false, "also remove idle shared servers, and idle templates on existing ones")
	flags.Func("server", "remove only the shared server with this `id`, or with an id that starts so", func(value string) error {
		if value == "" || p.server != "" {
			return errors.New("give one id, as zukhruf ps shows it")
		}
		p.server = value
		return nil
	})
	flags.BoolVar(&p.caches, "caches", false, "also remove the cached data folders of dedicated database servers")
	flags.Func("older-than", "also remove runs that have made nothing for this `long`, such as 24h, and that have no record here or whose engine is gone", func(value string) (err error) {
		if p.olderThan, err = time.ParseDuration(value); err == nil && p.olderThan <= 0 {
			return errors.New("it must be longer than any run that might still be alive")
		}
		return err
	})
	return func(ctx context.Context, out io.Writer) error {
		p.out = out
		err := p.run(ctx)
		if err == nil && !p.printed {
			fmt.Fprintln(out, "Nothing to remove.")
		}
		return err
	}
}

func (p *pruner) run(ctx context.Context) error {
	if p.server != "" {
		return p.pruneChosenServer(ctx)
	}
	waiting, cancel := context.WithTimeout(ctx, reaperTimeout)
	defer cancel()
	p.ended = run.AwaitReapers(waiting)
	s, err := takeSurvey(ctx, p.olderThan > 0) // servers need asking only about runs with no record
	if err = errors.Join(err, s.unlisted); err != nil && p.olderThan > 0 {
		p.olderThan = 0
		err = fmt.Errorf("%w\nno run was judged by its age, since that may hide a sign of life", err)
	}
	batch := &run.Batch{Scope: run.Scope{Kept: true, ForgetAfter: p.olderThan}}
	err = errors.Join(err, run.Each(s.Runs, func(r *runEntry) error { return p.pruneRun(ctx, s, batch, r) }))
	for _, kept := range s.Kept {
		if kept.Run == "" {
			err = errors.Join(err, p.remove(kept.String(), func() error { return os.RemoveAll(kept.dir) }))
		}
	}
	err = errors.Join(err, p.pruneExisting(ctx))
	if s.engine == nil || !p.servers && !p.caches {
		return err
	}
	// Removing those runs may have made a server idle, so survey again.
	s, surveyErr := takeSurvey(ctx, p.servers)
	// A server that could not be asked does not count as idle, so the rest can go.
	return errors.Join(err, surveyErr, s.unlisted,
		run.Each(s.Servers, func(server *serverEntry) error {
			if !server.Idle {
				return nil
			}
			return p.pruneServer(ctx, s, server)
		}),
		run.Each(s.Caches, func(cache cacheEntry) error {
			if !p.caches {
				return nil
			}
			return p.pruneCache(ctx, s, cache)
		}))
}

func (p *pruner) pruneChosenServer(ctx context.Context) error {
	if p.servers || p.caches || p.olderThan > 0 {
		return errors.New("-server removes one server and nothing else, so it goes with no flag but -dry-run")
	}
	// An error about the chosen server is also in its entry, so other errors can be
	// ignored.
	s, err := takeSurvey(ctx, true)
	matches := slices.DeleteFunc(s.Servers, func(e *serverEntry) bool { return !strings.HasPrefix(e.ID, p.server) })
	switch {
	case len(matches) == 0:
		return errors.Join(fmt.Errorf("no shared server has an id that starts with %q; zukhruf ps lists them", p.server), err)
	case len(matches) > 1:
		return fmt.Errorf("%d shared servers have an id that starts with %q; give more of it", len(matches), p.server)
	case !matches[0].Idle:
		return fmt.Errorf("shared server %.12s was not removed: %w", matches[0].ID, matches[0].busy)
	}
	return p.pruneServer(ctx, s, matches[0])
}

func (p *pruner) pruneServer(ctx context.Context, s *survey, server *serverEntry) error {
	return p.remove(fmt.Sprintf("shared server %.12s (%s)", server.ID, server.Image), func() error { return s.engine.RemoveContainer(ctx, server.ID) })
}

func (p *pruner) pruneRun(ctx context.Context, s *survey, batch *run.Batch, r *runEntry) error {
	reap := func() error { return batch.Reap(ctx, r.record) }
	if r.State != unrecorded && slices.Contains(p.ended, r.ID) {
		r.State, reap = dead, afterReaper(ctx, reap)
	}
	what := fmt.Sprintf("%s run %s", r.State, r.ID)
	if len(r.Owns) > 0 {
		what += " (" + counts(r.Owns) + ")"
	}
	var kept []string
	for _, k := range s.Kept {
		if k.Run == r.ID {
			kept = append(kept, k.String())
		}
	}
	switch {
	case r.State == dead:
		return p.remove(what, reap, kept...)
	case r.State == live && len(kept) > 0:
		return p.say(fmt.Sprintf("left %s: its kept fixtures can be removed once it has ended", what))
	case r.State == unrecorded && p.olderThan > 0 && time.Since(r.Since) > p.olderThan:
		return p.remove(what, func() error {
			err := run.RemoveObjects(ctx, s.engine, r.objects)
			for _, server := range r.servers {
				err = errors.Join(err, server.DropRun(ctx, r.ID))
			}
			return err
		}, r.keptDatabases...)
	}
	return nil
}

// afterReaper makes reap wait while the run's own reaper, which leaves kept fixtures, holds the lock.
func afterReaper(ctx context.Context, reap func() error) func() error {
	return func() error {
		return async.Timebox(ctx, func(context.Context) error {
			err := reap()
			if errors.Is(err, run.ErrAlive) {
				return err
			}
			return async.Permanent(err)
		}, async.Options{Timeout: reaperTimeout, Interval: 10 * time.Millisecond})
	}
}

func (p *pruner) pruneCache(ctx context.Context, s *survey, cache cacheEntry) error {
	users, err := s.engine.API().ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("volume", cache.Volume)})
	if err != nil || len(users.Items) > 0 {
		return err
	}
	return p.remove(fmt.Sprintf("cached data folder %s (%s)", cache.Volume, cache.Image), func() error {
		err := cache.folder.Remove(ctx)
		if errdefs.IsConflict(err) {
			return errInUse
		}
		return err
	})
}

// remove calls remove, unless this is a dry run. It prints a line about what, and one
// about each of the parts that are removed with it.
func (p *pruner) remove(what string, remove func() error, parts ...string) error {
	whole := strings.Join(append([]string{what}, parts...), "\n  with the ")
	line := "would remove " + whole
	if !p.dryRun {
		switch err := remove(); {
		case err == nil:
			line = "removed " + whole
		case errors.Is(err, errInUse) || errors.Is(err, run.ErrAlive) || errors.Is(err, run.ErrCreatePending):
			line = fmt.Sprintf("left %s: %v", what, err)
		case errors.Is(err, run.ErrEngineAway):
			if _, said := p.awayEngines.LoadOrStore(err.Error(), true); said {
				return nil
			}
			line = "left " + err.Error()
		default:
			return err
		}
	}
	return p.say(line)
}

func (p *pruner) say(line string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.printed = true
	_, err := fmt.Fprintln(p.out, line)
	return err
}
