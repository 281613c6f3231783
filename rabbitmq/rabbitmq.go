// Package rabbitmq gives each test a RabbitMQ virtual host and a login for it.
//
//	broker := rabbitmq.New(t, rabbitmq.Options{})
//	conn, err := amqp.Dial(broker.URL)
//
// It links no AMQP client.
package rabbitmq

import (
	"cmp"
	"crypto/rand"
	"testing"
	"time"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/service"
)

// DefaultImage is the image that Options.Image defaults to.
const DefaultImage = "rabbitmq:4-management"

// ManagementPort is the container's port for the management API. Under [Start],
// h.Server.AddrOf(ManagementPort) is its address, and the handle's login may use it.
const ManagementPort = "15672"

// Options describes a test's virtual host. The zero value works.
type Options struct {
	Image  string         // one with the management plugin enabled; default: DefaultImage
	Config string         // further lines of rabbitmq.conf, such as "max_message_size = 1024"
	Memory int64          // the container's limit in bytes, which under New all tests share; default 1 GiB
	Engine *docker.Engine // default: the one that the environment selects

	// URL is an administrator's AMQP URL on an existing server, for New. It must have Image's
	// major version. The default is the variable ZUKHRUF_TESTING_RABBITMQ_URL, unless Config or Engine is set.
	//
	// The management API is taken to be on the same host, at port 15672, or 15671 for amqps.
	// If it is elsewhere, add its URL as the parameter "management".
	URL string
}

// Handle is a test's access to RabbitMQ. Its URL is an AMQP URL, and its Name is the virtual host's.
type Handle = service.Handle

func init() { service.Register("rabbitmq", connect) }

// New gives the test an empty virtual host on a shared server, and a login that reaches no other.
func New(t testing.TB, o Options) *Handle {
	t.Helper()
	if o.URL != "" && o.Config != "" {
		t.Fatal("rabbitmq: Options.Config cannot apply to the existing server in Options.URL")
	}
	options := o.describe()
	options.Server.Tmpfs = map[string]string{"/var/lib/rabbitmq": "mode=1777"}
	return service.New(t, options)
}

// Start starts a server of the test's own. The handle's login is an administrator.
func Start(t testing.TB, o Options) *Handle {
	t.Helper()
	return service.Start(t, o.describe())
}

const (
	adminUser        = "admin"
	passwordVariable = "RABBITMQ_DEFAULT_PASS"

	// dropScript does what admin.Drop does. It is one command, since each takes half a second to start.
	dropScript = `exec rabbitmqctl -q eval "Name = <<\"$1\">>,
[ok = rabbit_auth_backend_internal:delete_user(Name, Name) || rabbit_auth_backend_internal:exists(Name)],
[ok = rabbit_vhost:delete(Name, Name) || rabbit_vhost:exists(Name)],
ok."`

	connectScript = `name=$1; shift; [ $# -gt 0 ] || set -- list_queues name messages consumers
exec rabbitmqctl --vhost "$name" "$@"`
)

func (o Options) describe() service.Options {
	return service.Options{
		Kind: "rabbitmq", Engine: o.Engine, URL: o.URL, Existing: o.Config == "", MajorVersion: service.MajorVersion(o.Image, "rabbitmq"),
		Server: docker.Options{
			Image: cmp.Or(o.Image, DefaultImage), Port: 5672, Ports: []string{ManagementPort},
			Env: map[string]string{
				"RABBITMQ_DEFAULT_USER": adminUser,
				// By default an idle scheduler spins, which takes CPU time from the tests.
				"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none",
			},
			Secrets: map[string]string{passwordVariable: rand.Text()},
			Files:   []docker.File{{Target: "/etc/rabbitmq/conf.d/90-zukhruf.conf", Content: []byte(o.Config + "\n")}},
			Memory:  o.Memory, CPUs: docker.Unlimited,
			Ready: ready, ReadyTimeout: 2 * time.Minute,
		},
		Connect: connect, DropScript: dropScript, ConnectScript: connectScript,
	}
}
