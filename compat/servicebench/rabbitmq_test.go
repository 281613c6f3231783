//go:build engine

package servicebench

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"

	"github.com/zukhruf-testing/zukhruf/rabbitmq"
)

// The peer is a generic container that waits for the same log line as its RabbitMQ module.
func BenchmarkRabbitMQ(b *testing.B) {
	compare(b, subject{
		ours: func(t testing.TB) string { return rabbitmq.New(t, rabbitmq.Options{}).URL },
		theirs: func(t testing.TB, options ...testcontainers.ContainerCustomizer) string {
			server, err := testcontainers.Run(t.Context(), rabbitmq.DefaultImage, append(options,
				testcontainers.WithExposedPorts("5672/tcp"), testcontainers.WithWaitStrategy(wait.ForLog("Server startup complete")))...)
			testcontainers.CleanupContainer(t, server)
			return "amqp://guest:guest@" + must(must(server, err).PortEndpoint(t.Context(), "5672/tcp", ""))
		},
		test: func(t testing.TB, url string) {
			conn := must(amqp.Dial(url))
			defer conn.Close()
			channel := must(conn.Channel())
			must(channel.QueueDeclare("key", true, false, false, false, nil))
			messages := must(channel.Consume("key", "", true, false, false, false, nil))
			must(channel.PublishWithDeferredConfirm("", "key", false, false, amqp.Publishing{Body: []byte("value")}))
			wantValue(t, string((<-messages).Body))
		},
	})
}
