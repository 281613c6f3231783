//go:build engine

package s3clients_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/spytest"
	"github.com/zukhruf-testing/zukhruf/proxy"
	"github.com/zukhruf-testing/zukhruf/s3"
)

func awsClient(t *testing.T, h *s3.Handle) store {
	s := newStore(h.Endpoint, h.Region, h.Bucket, h.AccessKey, h.SecretKey)
	t.Cleanup(s.http.CloseIdleConnections)
	return s
}

func minioClient(t *testing.T, h *s3.Handle) *minio.Client {
	transport := new(http.Transport)
	t.Cleanup(transport.CloseIdleConnections)
	client, err := minio.New(h.Addr(), &minio.Options{Creds: credentials.NewStaticV4(h.AccessKey, h.SecretKey, ""), Transport: transport})
	expect.NoError(t, err)
	return client
}

// send makes a request with no keys, and returns the reply's status and body.
func send(t *testing.T, method, url, contentType string, body io.Reader) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, body)
	expect.NoError(t, err)
	if request.Close = true; contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	response, err := new(http.Transport).RoundTrip(request)
	expect.NoError(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	expect.NoError(t, err)
	return response.StatusCode, string(reply)
}

const key = "reports/2026 año+1.txt"

func TestPresignedURLsWorkUntilTheCleanup(t *testing.T) {
	t.Parallel()
	for name, presign := range map[string]func(*testing.T, *s3.Handle) (put, get string){
		"AWS": func(t *testing.T, h *s3.Handle) (string, string) {
			signer := awss3.NewPresignClient(awsClient(t, h).Client)
			put, err := signer.PresignPutObject(t.Context(), &awss3.PutObjectInput{Bucket: &h.Bucket, Key: new(key)})
			expect.NoError(t, err)
			get, err := signer.PresignGetObject(t.Context(), &awss3.GetObjectInput{Bucket: &h.Bucket, Key: new(key)})
			expect.NoError(t, err)
			return put.URL, get.URL
		},
		"minio": func(t *testing.T, h *s3.Handle) (string, string) {
			put, err := minioClient(t, h).PresignedPutObject(t.Context(), h.Bucket, key, time.Hour)
			expect.NoError(t, err)
			get, err := minioClient(t, h).PresignedGetObject(t.Context(), h.Bucket, key, time.Hour, nil)
			expect.NoError(t, err)
			return put.String(), get.String()
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := s3.New(t, s3.Options{})
			put, _ := presign(t, h)
			via := h.Via(proxy.Start(t, h.Addr()).Addr())
			_, get := presign(t, via)
			if status, reply := send(t, http.MethodPut, put, "", strings.NewReader("signed")); status != http.StatusOK {
				t.Fatalf("the upload got %d: %s", status, reply)
			}
			if _, reply := send(t, http.MethodGet, get, "", nil); reply != "signed" || !strings.Contains(get, via.Addr()) {
				t.Errorf("%s gave %q, want the object through the proxy", get, reply)
			}
			unsigned, _, _ := strings.Cut(get, "?")
			if status, _ := send(t, http.MethodGet, unsigned, "", nil); status != http.StatusForbidden {
				t.Errorf("a download with no signature got %d", status)
			}
			expect.NoError(t, h.Cleanup(t.Context()))
			if status, _ := send(t, http.MethodPut, put, "", strings.NewReader("late")); status != http.StatusForbidden {
				t.Errorf("an upload after the cleanup got %d", status)
			}
		})
	}
}

func TestAPresignedFormUploads(t *testing.T) {
	t.Parallel()
	h := s3.New(t, s3.Options{})
	policy := minio.NewPostPolicy()
	expect.NoError(t, errors.Join(policy.SetBucket(h.Bucket), policy.SetKey("form"), policy.SetExpires(time.Now().Add(time.Hour))))
	target, fields, err := minioClient(t, h).PresignedPostPolicy(t.Context(), policy)
	expect.NoError(t, err)
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for name, value := range fields {
		expect.NoError(t, form.WriteField(name, value))
	}
	file, err := form.CreateFormFile("file", "form")
	expect.NoError(t, err)
	_, err = io.WriteString(file, "posted")
	expect.NoError(t, errors.Join(err, form.Close()))
	status, reply := send(t, http.MethodPost, target.String(), form.FormDataContentType(), &body)
	if got, err := awsClient(t, h).Get(t.Context(), "form"); got != "posted" {
		t.Errorf("the object is %q (%v), after the reply %d %s", got, err, status, reply)
	}
}

func TestOneClientReadsAnothersMultipartUpload(t *testing.T) {
	t.Parallel()
	h := s3.New(t, s3.Options{})
	content := make([]byte, 11<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // it never fails
	info, err := minioClient(t, h).PutObject(t.Context(), h.Bucket, key, bytes.NewReader(content), -1, minio.PutObjectOptions{PartSize: 5 << 20})
	expect.NoError(t, err)
	got, err := awsClient(t, h).Get(t.Context(), key)
	if err != nil || got != string(content) || !strings.HasSuffix(info.ETag, "-3") {
		t.Errorf("read %d bytes (%v) with the ETag %s, want the %d of three parts", len(got), err, info.ETag, len(content))
	}
}

func TestKeysReachOnlyTheirOwnBucket(t *testing.T) {
	t.Parallel()
	h, other := s3.New(t, s3.Options{}), s3.New(t, s3.Options{})
	client := awsClient(t, h)
	expect.NoError(t, awsClient(t, other).Put(t.Context(), key, "private"))
	list, err := client.ListBuckets(t.Context(), nil)
	if err != nil || len(list.Buckets) != 1 || *list.Buckets[0].Name != h.Bucket {
		t.Errorf("the keys see the buckets %+v (%v)", list, err)
	}
	_, err = client.GetObject(t.Context(), &awss3.GetObjectInput{Bucket: &other.Bucket, Key: new(key)})
	wantCode(t, err, "AccessDenied")
	_, err = client.ListObjectsV2(t.Context(), &awss3.ListObjectsV2Input{Bucket: &other.Bucket})
	wantCode(t, err, "AccessDenied")
	_, err = client.DeleteBucket(t.Context(), &awss3.DeleteBucketInput{Bucket: &other.Bucket})
	wantCode(t, err, "AccessDenied")
	_, err = client.CreateBucket(t.Context(), &awss3.CreateBucketInput{Bucket: new(h.Bucket + "-second")})
	wantCode(t, err, "AccessDenied")
}

func TestCleanupRemovesVersionsAndUnfinishedUploads(t *testing.T) {
	t.Parallel()
	h := s3.New(t, s3.Options{})
	client := awsClient(t, h)
	_, err := client.PutBucketVersioning(t.Context(), &awss3.PutBucketVersioningInput{
		Bucket: &h.Bucket, VersioningConfiguration: &types.VersioningConfiguration{Status: types.BucketVersioningStatusEnabled},
	})
	expect.NoError(t, errors.Join(err, client.Put(t.Context(), key, "first"), client.Put(t.Context(), key, "second")))
	_, err = client.CreateMultipartUpload(t.Context(), &awss3.CreateMultipartUploadInput{Bucket: &h.Bucket, Key: new("unfinished")})
	expect.NoError(t, err)
	_, err = client.DeleteBucket(t.Context(), &awss3.DeleteBucketInput{Bucket: &h.Bucket})
	wantCode(t, err, "BucketNotEmpty")

	if !hasVolume(t, h) {
		t.Fatal("the bucket has no volume file")
	}
	expect.NoError(t, h.Cleanup(t.Context()))
	if hasVolume(t, h) {
		t.Error("the bucket's bytes are still on the server")
	}
}

func hasVolume(t *testing.T, h *s3.Handle) bool {
	files, err := exec.CommandContext(t.Context(), "docker", "exec", h.ContainerID, "ls", "/data").Output()
	expect.NoError(t, err)
	return bytes.Contains(files, []byte(h.Bucket))
}

func TestStartAllowsMoreBucketsAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	h := s3.Start(t, s3.Options{})
	client := awsClient(t, h)
	_, err := client.CreateBucket(t.Context(), &awss3.CreateBucketInput{Bucket: new("second")})
	expect.NoError(t, errors.Join(err, client.Put(t.Context(), key, "kept")))
	expect.NoError(t, h.Server.Restart(t.Context(), 0))
	if got, err := awsClient(t, h.Via(h.Server.Addr())).Get(t.Context(), key); got != "kept" {
		t.Errorf("after the restart the object is %q (%v)", got, err)
	}
}

func TestInsideEndpointNamesTheInsideAddress(t *testing.T) {
	t.Parallel()
	h := s3.New(t, s3.Options{})
	if want := "http://" + h.Inside.Host + ":8333"; h.InsideEndpoint != want || h.Via("127.0.0.1:1").InsideEndpoint != want {
		t.Errorf("InsideEndpoint is %s, want %s", h.InsideEndpoint, want)
	}
}

func TestAnExistingServerThatDemandsNoKeysIsLeftAlone(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("the server got %s %s", r.Method, r.URL)
		}
		http.NotFound(w, r)
	}))
	defer server.Close()
	addr := server.Listener.Addr().String()
	got := spytest.Run(t, func(t testing.TB) { s3.New(t, s3.Options{URL: server.URL + "?filer=" + addr + "&master=" + addr}) })
	if !got.Failed || !strings.Contains(got.Log, "does not demand keys") {
		t.Errorf("got %+v", got)
	}
}

func wantCode(t *testing.T, err error, want string) {
	t.Helper()
	if failure, ok := errors.AsType[smithy.APIError](err); !ok || failure.ErrorCode() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
