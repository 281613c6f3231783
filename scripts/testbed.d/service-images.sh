# The stand-ins for the default images of the service packages, built as images.sh describes.

image_tags+=(
	[mongo]=mongo:7.0
	[redis]=redis:8-alpine
	[redis_valkey]=valkey/valkey:8-alpine
	[nats]=nats:2-alpine
	[rabbitmq]=rabbitmq:4-management
	[seaweedfs]=chrislusf/seaweedfs:4.18
)

image_arguments+=(
	[redis_valkey]="NAME=valkey"
)
