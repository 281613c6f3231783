# The stand-ins for the default images of the service packages, built as images.sh describes.

image_tags+=(
	[mongo]=mongo:7.0
	[rabbitmq]=rabbitmq:4-management
	[seaweedfs]=chrislusf/seaweedfs:4.18
)
