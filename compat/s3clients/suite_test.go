//go:build engine

// These tests run package s3 against the real server, through the AWS SDK and minio-go.
// Both get static keys and an endpoint, so neither looks for credentials anywhere else.
package s3clients_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/zukhruf-testing/zukhruf/internal/testing/expect"
	"github.com/zukhruf-testing/zukhruf/internal/testing/leaktest"
	"github.com/zukhruf-testing/zukhruf/internal/testing/servicetest"
	"github.com/zukhruf-testing/zukhruf/s3"
	"github.com/zukhruf-testing/zukhruf/service"
)

func TestMain(m *testing.M) { leaktest.Main(m) }

func TestConformance(t *testing.T) {
	servicetest.Run(t, servicetest.Subject{
		Kind:        "s3",
		New:         func(t testing.TB) *service.Handle { return s3.New(t, s3.Options{}).Handle },
		Start:       func(t testing.TB) *service.Handle { return s3.Start(t, s3.Options{}).Handle },
		AdminURL:    adminURL,
		ConnectArgs: []string{"fs.cat", servicetest.Key},
		Local:       true,
		SlowToStart: true,
		Dial:        dial,
		// The server fills buffers of a fixed size, and keeps a removed bucket's metrics for up to 20 minutes.
		MemorySlack: 64 << 20,
	})
}

func adminURL(t testing.TB) string {
	server := s3.Start(t, s3.Options{}).Server
	filer, err := server.AddrOf("8888")
	expect.NoError(t, err)
	master, err := server.AddrOf("9333")
	expect.NoError(t, err)
	return "http://:" + server.Env["WEED_JWT_FILER_SIGNING_KEY"] + "@" + server.Addr() + "?filer=" + filer + "&master=" + master
}

type store struct {
	*awss3.Client
	bucket *string
	http   *http.Client
}

func newStore(endpoint, region, bucket, accessKey, secretKey string) store {
	transport := &http.Client{Transport: new(http.Transport)}
	return store{bucket: &bucket, http: transport, Client: awss3.New(awss3.Options{
		BaseEndpoint: &endpoint, Region: region, UsePathStyle: true, HTTPClient: transport, RetryMaxAttempts: 1,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: secretKey}, nil
		}),
	})}
}

func dial(_ context.Context, bucketURL string) (servicetest.Client, error) {
	u, err := url.Parse(bucketURL)
	if err != nil {
		return nil, err
	}
	secretKey, _ := u.User.Password()
	return newStore("http://"+u.Host, "us-east-1", u.Path[1:], u.User.Username(), secretKey), nil
}

func (s store) Close() error {
	s.http.CloseIdleConnections()
	return nil
}

func (s store) Put(ctx context.Context, key, value string) error {
	_, err := s.PutObject(ctx, &awss3.PutObjectInput{Bucket: s.bucket, Key: &key, Body: strings.NewReader(value)})
	return err
}

func (s store) Get(ctx context.Context, key string) (string, error) {
	object, err := s.GetObject(ctx, &awss3.GetObjectInput{Bucket: s.bucket, Key: &key})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer object.Body.Close()
	value, err := io.ReadAll(object.Body)
	return string(value), err
}
