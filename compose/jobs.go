package compose

import (
	"context"
	"regexp"
	"strings"
	"testing"
)

// jobName matches the names that people give to jobs, such as db-migrate and createbuckets.
var jobName = regexp.MustCompile(`(?i)(^|[-_.])(db)?(migrat(e|ions?|or)|seed(s|er)?|init(db)?|setup|bootstrap|create[-_]?(buckets?|topics?)|flyway|liquibase)($|[-_.])`)

// classify returns the services that must exit: see [Options.Jobs]. It also returns those of
// which the files do not say whether they exit. They are taken for workers, which run on.
func (p *project) classify() (jobs map[string]bool, unclear []string) {
	jobs, dependedOn := map[string]bool{}, map[string]bool{}
	for _, name := range p.Jobs {
		jobs[name] = true
	}
	for _, service := range p.services() {
		for name, dependency := range service.children("depends_on") {
			dependedOn[name] = true
			jobs[name] = jobs[name] || dependency.text("condition") == "service_completed_successfully"
		}
	}
	for name, s := range p.services() {
		restart := s.text("restart")
		switch {
		case p.Jobs != nil || jobs[name]:
		case s["ports"] != nil || s["expose"] != nil || s["healthcheck"] != nil || p.Ready[name] != nil || restart == "always" || restart == "unless-stopped":
		case restart == "no" && !dependedOn[name], jobName.MatchString(name) && !strings.Contains(name, "worker"):
			jobs[name] = true
		default:
			unclear = append(unclear, name)
		}
	}
	return jobs, unclear
}

// watchForJobs fails the test if one of the unclear services exits by itself during the test.
// It may have been a job, and the test then ran without waiting for it.
func (s *Stack) watchForJobs(t testing.TB, unclear []string) {
	t.Helper()
	running := func(name string) bool {
		ctx, cancel := context.WithTimeout(context.Background(), explainTimeout)
		defer cancel()
		for _, replica := range s.services[name] {
			// After an early Cleanup, the container is gone and there is nothing to judge.
			if found, err := replica.Inspect(ctx); err == nil && !found.State.Running {
				return false
			}
		}
		return true
	}
	t.Cleanup(func() {
		t.Helper()
		for _, name := range unclear {
			switch _, used := s.used.Load(name); {
			case used: // the test may have stopped it, or waited for it
			case !running(name):
				t.Errorf("compose: Up did not wait for the service %s, which has exited since. If it is a job, name it in Options.Jobs. If it is meant to exit during the test, set Jobs without it", name)
			case t.Failed():
				t.Logf("compose: Up did not wait for the service %s, which is still running. If it is a job, name it in Options.Jobs", name)
			}
		}
	})
}
