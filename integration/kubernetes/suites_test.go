//go:build kubernetes

package kubernetes_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leasetest"
)

// suite chooses tests of another package, which run here unchanged. Its patterns are for -run.
type suite struct {
	dir   string
	full  string // run under -soak
	short string // run otherwise, unless it is empty
	// refused lists the tests that need something that a cluster lacks. They are run too, and
	// must fail with this text.
	refused map[string]string
}

const (
	shortDocker = "^Test(OptionsTakeEffect|RunFails|ExecGives|CopyingATree|ContainersOnANetwork|RacingAcquisitionsShare|ServePublishes)"
	// newAndStartOfADatabase and newAndStartOfAService each use both kinds of server.
	newAndStartOfADatabase = "^TestLeasing$/^(EachTest|OnAnExisting)"
	newAndStartOfAService  = "^TestConformance$/^(NeighboursAreApart|LaterTests|CleanupEnds|AKilledRun|InsideAndVia|Start)/^(later|earlier|IsTheTestsOwn)"
)

var suites = []suite{
	{dir: "postgres", full: "^TestLeasing$", short: leasetest.ShortLeasing},
	{dir: "mysql", full: "^TestLeasing$"},
	{dir: "docker", full: "^Test", short: shortDocker, refused: refusedInDocker},
	{dir: "mariadb", full: newAndStartOfADatabase},
	{dir: "clickhouse", full: newAndStartOfADatabase},
	{dir: "integration/redis", full: newAndStartOfAService},
	{dir: "integration/nats", full: newAndStartOfAService},
	{dir: "integration/rabbitmq", full: newAndStartOfAService},
	{dir: "mongodb", full: newAndStartOfAService},
	{dir: "compat/s3clients", full: newAndStartOfAService},
}

var refusedInDocker = map[string]string{
	"TestABuildHasTheModesOfItsContextAndTheCLIsProxies":                     noBuild,
	"TestAFailedBuildKitStepIsShownWithItsOutputAndTheCLIsProxies":           noBuild,
	"TestBuildKitCachesStepsAndMountsButTheImageGoesWithTheTest":             noBuild,
	"TestBuildKitGetsTheSameContextAsTheClassicBuilder":                      noBuild,
	"TestBuildKitUsesABaseThatExistsOnlyForAnotherPlatform":                  noBuild,
	"TestClassicBuildsLeaveNoLayer":                                          noBuild,
	"TestClassicBuildsLeaveNoLayer/a_build_in_stages":                        noBuild,
	"TestWithoutTheCLIWhatNeedsBuildKitIsRefused":                            noBuild,
	"TestABuildRemovesItsOwnLayersAndNoOthers":                               "cluster cannot do this",
	"TestAnotherImageBehindTheTagGetsAnotherServerAndTheOldOneKeepsItsUsers": "cluster cannot do this",
	"TestADirectoryTakesAnyFileNameAndNoWayOut":                              "Engine.Directory is not possible",
	"TestAnyContainerUserCanUseADirectory":                                   "Engine.Directory is not possible",
	"TestACopyThatTheEngineWouldGetWrongIsRefused":                           "Engine.Volume is not possible",
	"TestAVolumeCarriesFilesBetweenContainers":                               "Engine.Volume is not possible",
	"TestReuseRefusesWhatBelongsToARun":                                      "Engine.Volume is not possible",
	"TestALogWaitReadsTheCurrentBootOnly":                                    "Restart is not possible",
	"TestAServiceCanBeUsedWhileItRestarts":                                   "Restart is not possible",
	"TestStartedRunsBeforeReadinessAndAgainAfterARestart":                    "Restart is not possible",
	"TestPauseFreezesAContainerAndCleanupStillRemovesIt":                     "Pause is not possible",
	"TestReuseMendsAServerInAnyState/paused":                                 "Pause is not possible",
	"TestReadyHealthyRefusesAnImageWithNoHealthCheck":                        "an image's own health check is not possible",
	"TestFilesAreCopiedInBeforeTheStartAndOutAfterTheEnd":                    "a container that has exited is not possible",
	// A copy out of a pod runs as the container's user, and this test reads another user's private file.
	"TestAServerThatIsNotRootCanBeGivenAPrivateKey": "Permission denied",
	// The Docker CLI's proxy settings are for this machine's engine, so a pod does not get them.
	"TestASharedServerDependsOnItsProxyButNotOnThePassword": `the proxy = ""`,
	"TestTheCLIsProxiesReachAContainerUnlessItSetsItsOwn":   `the variables = "\n\n\n\n"`,
}

const noBuild = "Engine.Build is not possible"

func TestSuites(t *testing.T) {
	for _, s := range suites {
		pattern := s.short
		if *leasetest.Soak {
			pattern = s.full
		}
		if pattern == "" {
			continue
		}
		t.Run(filepath.Base(s.dir), func(t *testing.T) {
			if !*leasetest.Soak { // whole suites at once would starve a small machine
				t.Parallel()
			}
			dir, binary := filepath.Join("..", "..", s.dir), filepath.Join(t.TempDir(), "test")
			if output, err := exec.Command("go", "-C", dir, "test", "-c", "-vet=off", "-ldflags=-s", "-tags=engine", "-o", binary).CombinedOutput(); err != nil {
				t.Fatalf("building the tests: %v\n%s", err, output)
			}
			flags := []string{"-test.v", "-test.parallel=4", "-test.timeout=15m", "-test.run=" + pattern}
			t.Run("FromOutside", func(t *testing.T) {
				t.Parallel()
				cmd := exec.CommandContext(t.Context(), binary, flags...)
				cmd.Dir, cmd.Env = dir, append(os.Environ(), newNamespace(t).env()...)
				s.check(t, cmd)
			})
			t.Run("FromAPod", func(t *testing.T) {
				t.Parallel()
				s.check(t, newNamespace(t).inPod(binary)(flags...))
			})
		})
	}
}

// check runs a test binary, and requires that each of its tests passes or is refused as listed.
func (s suite) check(t *testing.T, cmd *exec.Cmd) {
	output, err := cmd.CombinedOutput()
	if !regexp.MustCompile(`(?m)^(PASS|FAIL)$`).Match(output) {
		t.Fatalf("the tests did not finish: %v\n%s", err, output)
	}
	// Each "=== VERB name" line says whose output follows.
	logs, results := map[string]string{}, map[string]string{}
	var current, summary string
	for line := range strings.Lines(string(output)) {
		switch words := strings.Fields(line); {
		case len(words) == 3 && words[0] == "===":
			current = words[2]
		case len(words) == 4 && words[0] == "---":
			results[words[2]] = strings.TrimSuffix(words[1], ":")
			summary += line
		default:
			logs[current] += line
		}
	}
	counts := map[string]int{}
	for name, result := range results {
		counts[result]++
		if want, refused := s.refused[name]; refused {
			if result != "FAIL" || !strings.Contains(logs[name], want) {
				t.Errorf("%s: got %s, want a failure that says %q:\n%s", name, result, want, logs[name])
			}
		} else if result != "PASS" && (logs[name] != "" || !hasFailedSubtest(results, name)) {
			t.Errorf("%s: %s\n%s", name, result, logs[name])
		}
	}
	expect.Equal(t, "that some test passed", counts["PASS"] > 0, true)
	if err != nil && counts["FAIL"] == 0 {
		t.Errorf("%v\n%s", err, output)
	}
	t.Logf("%d passed, %d failed or were refused:\n%s", counts["PASS"], counts["FAIL"], summary)
}

func hasFailedSubtest(results map[string]string, parent string) bool {
	for name, result := range results {
		if result == "FAIL" && strings.HasPrefix(name, parent+"/") {
			return true
		}
	}
	return false
}
