// Package s3 gives each test an S3 bucket and keys for it. The server is SeaweedFS.
//
//	bucket := s3.New(t, s3.Options{})
//	client := awss3.New(awss3.Options{
//		BaseEndpoint: &bucket.Endpoint, Region: bucket.Region, UsePathStyle: true,
//		Credentials: credentials.NewStaticCredentialsProvider(bucket.AccessKey, bucket.SecretKey, ""),
//	})
//
// It links no S3 client.
package s3

import (
	"cmp"
	"crypto/rand"
	_ "embed"
	"net"
	"strconv"
	"testing"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/service"
)

// DefaultImage is the image that Options.Image defaults to.
const DefaultImage = "chrislusf/seaweedfs:4.44"

const region = "us-east-1"

// Options describes a test's bucket. The zero value works.
type Options struct {
	Image  string         // one of SeaweedFS; default: DefaultImage
	Memory int64          // the container's limit in bytes, which under New all tests share; default 1 GiB
	Engine *docker.Engine // default: the one that the environment selects

	// URL is that of an existing SeaweedFS server's S3 gateway, for New. Image and Memory then do not
	// apply. The default is the variable ZUKHRUF_TESTING_S3_URL, unless Engine is set.
	//
	// Its password is the filer's JWT signing key, if there is one. The filer and the master
	// are taken to be on the same host, at ports 8888 and 9333. If they are elsewhere, add
	// their host:port as the parameters "filer" and "master".
	URL string
}

// Handle is a test's access to S3. Clients must address the bucket by path, not by host name.
//
// Its URL has the form http://AccessKey:SecretKey@host:port/Bucket.
type Handle struct {
	*service.Handle

	Endpoint             string // http://host:port
	Region, Bucket       string
	AccessKey, SecretKey string

	// InsideEndpoint is the Endpoint for a container that has joined Inside.Network.
	InsideEndpoint string
}

func newHandle(h *service.Handle) *Handle {
	handle := &Handle{Handle: h, Endpoint: "http://" + h.Addr(), Region: region, Bucket: h.Name, AccessKey: h.User, SecretKey: h.Password}
	if h.Inside.Host != "" {
		handle.InsideEndpoint = "http://" + net.JoinHostPort(h.Inside.Host, strconv.Itoa(h.Inside.Port))
	}
	return handle
}

// Via returns the same bucket through a proxy, as [service.Handle.Via] describes.
func (h *Handle) Via(addr string) *Handle { return newHandle(h.Handle.Via(addr)) }

func init() { service.Register("s3", connect) }

// New gives the test an empty bucket on a shared server, and keys that reach no other.
func New(t testing.TB, o Options) *Handle {
	t.Helper()
	options := o.describe()
	options.Server.Tmpfs = map[string]string{"/data": "mode=1777"}
	return newHandle(service.New(t, options))
}

// Start starts a server of the test's own, with one bucket. The handle's keys can make more.
func Start(t testing.TB, o Options) *Handle {
	t.Helper()
	return newHandle(service.Start(t, o.describe()))
}

const (
	// One process runs the S3 gateway, the filer, which holds the names of files, and
	// the master, which assigns the volumes that hold their bytes.
	filerPort, masterPort = "8888", "9333"

	// tokenVariable holds the token that requests to the filer must have.
	tokenVariable = "ZUKHRUF_FILER_TOKEN"

	// dropScript does what admin.Drop does. curl reads the token from its input, where other users cannot see it.
	dropScript = `filer=http://127.0.0.1:${ZUKHRUF_PORT_8888:-8888}
echo "Authorization: Bearer $` + tokenVariable + `" | curl -q --silent --show-error --fail --fail-early --noproxy '*' --header @- \
	--request DELETE "$filer` + identities + `$1.json" "$filer` + buckets + `$1?recursive=true"`

	// connectScript gives SeaweedFS's shell the user's arguments as a command, or else the user's input.
	connectScript = `{ echo "fs.cd ` + buckets + `$1"; shift; if [ $# -gt 0 ]; then echo "$*"; else cat; fi; } |
	TMPDIR=$PWD weed shell "-master=127.0.0.1:${ZUKHRUF_PORT_9333:-9333}.${ZUKHRUF_PORT_19333:-19333}"`
)

//go:embed local.sh
var localScript string

func (o Options) describe() service.Options {
	key := rand.Text()
	return service.Options{
		Kind: "s3", Engine: o.Engine, URL: o.URL, Existing: true,
		Server: docker.Options{
			Image: cmp.Or(o.Image, DefaultImage), Port: 8333, Ports: []string{filerPort, masterPort},
			Command: []string{
				"server", "-s3", "-ip=127.0.0.1", "-ip.bind=0.0.0.0",
				"-master.telemetry=false", "-s3.port.iceberg=0", "-volume.preStopSeconds=0",
				"-s3.allowDeleteBucketNotEmpty=false", // as in AWS
				"-filer.saveToFilerLimit=1024",        // the gateway reads an identity only if the filer itself holds it
				"-volume.max=10000",                   // each bucket has a volume
			},
			Env: map[string]string{
				"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1", // volumes added at a time; default 7
				// Its heap starts with 200 MB of empty buffers, so by default as much garbage would pile up.
				"GOGC": "10",
			},
			Secrets: map[string]string{
				"WEED_JWT_FILER_SIGNING_KEY": key, "WEED_JWT_FILER_SIGNING_READ_KEY": key, tokenVariable: filerToken(key),
			},
			Memory: o.Memory, CPUs: docker.Unlimited,
			Ready: ready,
			Local: &docker.Local{
				Programs: []string{"weed"}, VersionArgs: []string{"version"}, Tools: []string{"curl"},
				Images: []string{"chrislusf/seaweedfs"}, AnyVersion: o.Image == "",
				Script: localScript, Ports: []string{"8080", "18080", "18333", "18888", "19333"},
			},
		},
		Connect: connect, DropScript: dropScript, ConnectScript: connectScript,
	}
}
