//go:build engine && testbed

package enginetests_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moby/moby/client"

	"github.com/zukhruf-testing/zukhruf/docker"
	"github.com/zukhruf-testing/zukhruf/internal/run"
	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
)

const (
	user     = "ada"
	password = "s3cret:p@ss"
	htpasswd = user + ":$2a$04$/NVBShjjAe.HhcWMXwj6veoVhczTlaMT5RAtMm.Nz0yCuVvaNjeYm"
)

// registry is a real docker-registry that wants a password, behind a proxy
// that counts and spoils the downloads of its one image's layer.
type registry struct {
	addr      string
	digest    string // the manifest's
	downloads atomic.Int32
	// spoil, if set, may answer a download in the registry's place.
	spoil atomic.Pointer[func(w http.ResponseWriter, layer []byte) (answered bool)]
}

func digestOf(blob []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(blob)) }

// startRegistry serves a new image that prints "pulled", as repository:v1.
func startRegistry(t *testing.T, repository string) *registry {
	return startRegistryFor(t, repository, runtime.GOARCH)
}

// startRegistryFor also serves the image as repository:list, which is a manifest
// list with that one architecture. Its program is this machine's whatever the
// image claims, so it runs with no emulation.
func startRegistryFor(t *testing.T, repository, architecture string) *registry {
	dir, backend := t.TempDir(), fmt.Sprint("127.0.0.1:", freePort(t))
	write(t, dir+"/htpasswd", htpasswd+"\n")
	write(t, dir+"/config.yml", fmt.Sprintf(`version: 0.1
storage: {filesystem: {rootdirectory: %[1]s/data}}
http: {addr: "%[2]s"}
auth: {htpasswd: {realm: test, path: %[1]s/htpasswd}}
`, dir, backend))
	server := exec.CommandContext(t.Context(), "docker-registry", "serve", dir+"/config.yml")
	expect.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	expect.Eventually(t, func() error { _, err := get(backend); return err })

	layer, diffID := newLayer(t)
	config := fmt.Appendf(nil, `{"os":"linux","architecture":%q,"config":{"Cmd":["/echo","pulled"]},"rootfs":{"type":"layers","diff_ids":[%q]}}`, architecture, diffID)
	const media = "application/vnd.docker."
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":"%[1]sdistribution.manifest.v2+json",
"config":{"mediaType":"%[1]scontainer.image.v1+json","digest":%[2]q,"size":%[3]d},
"layers":[{"mediaType":"%[1]simage.rootfs.diff.tar.gzip","digest":%[4]q,"size":%[5]d}]}`, media, digestOf(config), len(config), digestOf(layer), len(layer))
	base := "http://" + backend + "/v2/" + repository
	for _, blob := range [][]byte{layer, config} {
		upload := send(t, http.MethodPost, base+"/blobs/uploads/", "", nil).Get("Location")
		send(t, http.MethodPut, upload+"&digest="+digestOf(blob), "application/octet-stream", blob)
	}
	send(t, http.MethodPut, base+"/manifests/v1", media+"distribution.manifest.v2+json", manifest)
	list := fmt.Appendf(nil, `{"schemaVersion":2,"mediaType":"%[1]sdistribution.manifest.list.v2+json","manifests":[
{"mediaType":"%[1]sdistribution.manifest.v2+json","digest":%[2]q,"size":%[3]d,"platform":{"os":"linux","architecture":%[4]q}}]}`,
		media, digestOf(manifest), len(manifest), architecture)
	send(t, http.MethodPut, base+"/manifests/list", media+"distribution.manifest.list.v2+json", list)

	r := &registry{digest: digestOf(manifest)}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: backend})
	proxy.Transport, proxy.ErrorLog = &http.Transport{DisableKeepAlives: true}, log.New(io.Discard, "", 0)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet && strings.HasSuffix(request.URL.Path, digestOf(layer)) {
			r.downloads.Add(1)
			if spoil := r.spoil.Load(); spoil != nil && (*spoil)(w, layer) {
				return
			}
		}
		proxy.ServeHTTP(w, request)
	}))
	t.Cleanup(front.Close)
	r.addr = front.Listener.Addr().String()
	api := witness(t)
	t.Cleanup(func() {
		// Which of these is the image's id depends on the image store, and it may never have been pulled.
		for _, blob := range [][]byte{config, manifest, list} {
			_, _ = api.ImageRemove(context.Background(), digestOf(blob), client.ImageRemoveOptions{Force: true})
		}
	})
	return r
}

// newLayer holds the testbed's static BusyBox, and a file that no other layer has.
func newLayer(t *testing.T) (layer []byte, diffID string) {
	program := shell.get(t)
	var archive, packed bytes.Buffer
	files := tar.NewWriter(&archive)
	for name, content := range map[string][]byte{"echo": program, run.RandomID(): nil} {
		expect.NoError(t, files.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}))
		expect.Value(files.Write(content))(t)
	}
	expect.NoError(t, files.Close())
	packer := expect.Value(gzip.NewWriterLevel(&packed, gzip.NoCompression))(t)
	expect.Value(packer.Write(archive.Bytes()))(t)
	expect.NoError(t, packer.Close())
	return packed.Bytes(), digestOf(archive.Bytes())
}

var shell busyboxProgram

type busyboxProgram struct{ content atomic.Pointer[[]byte] }

func (b *busyboxProgram) get(t *testing.T) []byte {
	if b.content.Load() == nil {
		// The echo adds the newline that Run takes off.
		o := docker.Options{Image: busybox, Command: []string{"sh", "-c", "cat /bin/busybox; echo"}}
		b.content.Store(new([]byte(docker.At(t, localHost()).Run(t, o))))
	}
	return *b.content.Load()
}

func send(t *testing.T, method, url, contentType string, body []byte) http.Header {
	request := expect.Value(http.NewRequest(method, url, bytes.NewReader(body)))(t)
	request.SetBasicAuth(user, password)
	request.Header.Set("Content-Type", contentType)
	request.Close = true
	reply := expect.Value(new(http.Transport).RoundTrip(request))(t)
	defer reply.Body.Close()
	if reply.StatusCode >= 300 {
		t.Fatalf("%s %s: %s: %s", method, url, reply.Status, expect.Value(io.ReadAll(reply.Body))(t))
	}
	return reply.Header
}
