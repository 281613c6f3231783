//go:build engine

package servicebench

import (
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/zukhruf-testing/zukhruf/s3"
)

// The peer runs the same image as a generic container. Its module for MinIO needs an image that is no longer published.
func BenchmarkS3(b *testing.B) {
	compare(b, subject{
		ours: func(t testing.TB) string { return s3.New(t, s3.Options{}).URL },
		theirs: func(t testing.TB, options ...testcontainers.ContainerCustomizer) string {
			server, err := testcontainers.Run(t.Context(), s3.DefaultImage, append(options,
				testcontainers.WithCmd("server", "-s3", "-master.telemetry=false"),
				testcontainers.WithEnv(map[string]string{"AWS_ACCESS_KEY_ID": "access", "AWS_SECRET_ACCESS_KEY": "secret"}),
				testcontainers.WithExposedPorts("8333/tcp"),
				testcontainers.WithWaitStrategy(wait.ForHTTP("/healthz").WithPort("8333/tcp")))...)
			// Without a limit of 0, stopping would add the ten seconds that the server waits before it exits.
			testcontainers.CleanupContainer(t, server, testcontainers.StopTimeout(0))
			// The server makes the bucket at an administrator's first upload.
			return "http://access:secret@" + must(must(server, err).PortEndpoint(t.Context(), "8333/tcp", "")) + "/bucket"
		},
		test: func(t testing.TB, bucketURL string) {
			u, transport := must(url.Parse(bucketURL)), new(http.Transport)
			defer transport.CloseIdleConnections()
			secretKey, _ := u.User.Password()
			client := must(minio.New(u.Host, &minio.Options{
				Creds: credentials.NewStaticV4(u.User.Username(), secretKey, ""), Region: "us-east-1", Transport: transport,
			}))
			must(client.PutObject(t.Context(), u.Path[1:], "key", strings.NewReader("value"), 5, minio.PutObjectOptions{}))
			object := must(client.GetObject(t.Context(), u.Path[1:], "key", minio.GetObjectOptions{}))
			defer object.Close()
			wantValue(t, string(must(io.ReadAll(object))))
		},
	})
}
