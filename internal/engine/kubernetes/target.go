package kubernetes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/zukhruf-testing/zukhruf/internal/sys/shell"
	"github.com/zukhruf-testing/zukhruf/internal/sys/state"
)

// Scheme starts the URL of a [Target].
const Scheme = "kubernetes"

const (
	// accountFolder is where a pod finds its service account.
	accountFolder = "/var/run/secrets/kubernetes.io/serviceaccount"
	// The address of the API server, in a pod.
	hostVariable = "KUBERNETES_SERVICE_HOST"
	portVariable = "KUBERNETES_SERVICE_PORT"
)

// Target is all that a process needs to reach one namespace. It holds no secret.
type Target struct {
	Namespace string
	// Context and Kubeconfig are empty if the login is the service account of this process's pod.
	Context    string
	Kubeconfig string // a list of absolute paths, as in KUBECONFIG
	// Inside says that this process runs in a pod of the cluster, and so reaches other pods directly.
	Inside bool
}

func (t Target) serviceAccount() bool { return t.Context == "" }

// String names the target in messages.
func (t Target) String() string {
	if t.serviceAccount() {
		return "namespace " + t.Namespace + " of this pod's cluster"
	}
	return "namespace " + t.Namespace + " of context " + t.Context
}

// URL returns the form that run records store, and that [ParseTarget] reads.
func (t Target) URL() string {
	u := url.URL{Scheme: Scheme, Host: t.Namespace}
	if !t.serviceAccount() {
		query := url.Values{"context": {t.Context}, "kubeconfig": {t.Kubeconfig}}
		if t.Inside {
			query.Set("inside", "1")
		}
		u.RawQuery = strings.ReplaceAll(query.Encode(), "%2F", "/") // people read it too
	}
	return u.String()
}

// ParseTarget is the reverse of [Target.URL].
func ParseTarget(text string) (Target, error) {
	u, err := url.Parse(text)
	if err != nil {
		return Target{}, err
	}
	t := Target{Namespace: u.Host, Context: u.Query().Get("context"), Kubeconfig: u.Query().Get("kubeconfig")}
	t.Inside = t.serviceAccount() || u.Query().Has("inside")
	return t, nil
}

// Kubectl returns the start of a shell command by which a person reaches the namespace.
func (t Target) Kubectl() string {
	if t.serviceAccount() {
		return "kubectl -n " + t.Namespace
	}
	return "kubectl --context " + shell.Quote(t.Context) + " -n " + t.Namespace
}

// selected caches what kubectl said of a kubeconfig. The key names its files and their versions.
var selected sync.Map

// Select returns the kubeconfig's current context and its namespace. If there is no
// kubeconfig, it returns the namespace of the pod in which this process runs.
func Select() (Target, error) {
	files, versions := kubeconfigFiles()
	if files == "" {
		namespace, err := os.ReadFile(accountFolder + "/namespace")
		if err != nil || os.Getenv(hostVariable) == "" {
			return Target{}, fmt.Errorf("there is no kubeconfig at %s, and this process is not in a pod with a service account", cmp.Or(os.Getenv("KUBECONFIG"), "~/.kube/config"))
		}
		return Target{Namespace: strings.TrimSpace(string(namespace)), Inside: true}, nil
	}
	// Every acquisition asks, and kubectl takes much longer to start than a test's database.
	key := fmt.Sprintf("the kubeconfig %q %q %q", files, versions, os.Getenv(hostVariable))
	if t, ok := selected.Load(key); ok {
		return t.(Target), nil
	}
	var t Target
	if data, _ := state.Hint(key).Read(); json.Unmarshal(data, &t) != nil {
		var err error
		if t, err = readKubeconfig(files); err != nil {
			return t, err
		}
		data, _ = json.Marshal(t) // strings always encode
		state.Hint(key).Write(data)
	}
	selected.Store(key, t)
	return t, nil
}

// kubeconfigFiles returns the list of the files that kubectl would read, and a text that
// changes when any of them does.
func kubeconfigFiles() (list, versions string) {
	home, _ := os.UserHomeDir() // with no home there is no file to find
	var files []string
	for _, name := range filepath.SplitList(cmp.Or(os.Getenv("KUBECONFIG"), filepath.Join(home, ".kube", "config"))) {
		path, absErr := filepath.Abs(name)
		if info, err := os.Stat(name); err == nil && absErr == nil {
			files = append(files, path)
			versions += fmt.Sprintln(info.Size(), info.ModTime().UnixNano())
		}
	}
	return strings.Join(files, string(filepath.ListSeparator)), versions
}

func findKubectl() (string, error) {
	path, err := exec.LookPath("kubectl")
	if err != nil {
		return "", fmt.Errorf("kubectl is required to log in with a kubeconfig: %w", err)
	}
	return path, nil
}

func readKubeconfig(files string) (Target, error) {
	kubectl, err := findKubectl()
	if err != nil {
		return Target{}, err
	}
	cmd := exec.Command(kubectl, "config", "view", "--minify", "--output=json")
	cmd.Env = append(os.Environ(), "KUBECONFIG="+files)
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	var t Target
	if err == nil {
		t, err = targetOf(output, os.Getenv(hostVariable))
	}
	if err != nil {
		return t, fmt.Errorf("reading the kubeconfig %s: %w", files, err)
	}
	t.Kubeconfig = files
	return t, nil
}

// targetOf reads a kubeconfig that has been cut down to its current context. ownServer is
// the host of the API server of this process's pod, or "".
func targetOf(kubeconfig []byte, ownServer string) (Target, error) {
	var config struct {
		Contexts []struct {
			Name    string
			Context struct{ Namespace string }
		}
		Clusters []struct{ Cluster struct{ Server string } }
	}
	if err := json.Unmarshal(kubeconfig, &config); err != nil {
		return Target{}, err
	} else if len(config.Contexts) != 1 || len(config.Clusters) != 1 {
		return Target{}, errors.New("it has no current context that names a cluster")
	}
	server, err := url.Parse(config.Clusters[0].Cluster.Server)
	if err != nil {
		return Target{}, err
	}
	host := server.Hostname()
	return Target{
		Context: config.Contexts[0].Name, Namespace: cmp.Or(config.Contexts[0].Context.Namespace, "default"),
		Inside: ownServer != "" && (host == ownServer || strings.HasPrefix(host+".", "kubernetes.default.")),
	}, nil
}
