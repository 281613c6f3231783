# Runs SeaweedFS on this machine, with the settings that s3.go gives a container. "weed server"
# would leave sockets in /tmp, so each of its four servers gets a process.
set -e
mkdir -p data
# These hide any configuration of the machine's own SeaweedFS.
printf '[leveldb2]\nenabled = true\ndir = "data/filer"\n' >filer.toml
touch credential.toml master.toml notification.toml security.toml

weed() {
	exec "$0" -logtostderr=true "$@" -ip.bind=127.0.0.1
}
master=127.0.0.1:$ZUKHRUF_PORT_9333.$ZUKHRUF_PORT_19333
filer=127.0.0.1:$ZUKHRUF_PORT_8888.$ZUKHRUF_PORT_18888
# Only newer versions have this listener.
no_lance=$("$0" s3 -h 2>&1 | sed -n 's/^ *\(-port.lance\) .*/\1=0/p')

weed master -ip=127.0.0.1 -port="$ZUKHRUF_PORT_9333" -port.grpc="$ZUKHRUF_PORT_19333" \
	-mdir=data -telemetry=false -volumeSizeLimitMB=1024 &
weed volume -ip=127.0.0.1 -port="$ZUKHRUF_PORT_8080" -port.grpc="$ZUKHRUF_PORT_18080" \
	-master="$master" -dir=data -max=10000 -preStopSeconds=0 &
weed filer -ip=127.0.0.1 -port="$ZUKHRUF_PORT_8888" -port.grpc="$ZUKHRUF_PORT_18888" \
	-master="$master" -localSocket=filer.sock -saveToFilerLimit=1024 &
weed s3 -port="$ZUKHRUF_PORT" -port.grpc="$ZUKHRUF_PORT_18333" -port.iceberg=0 $no_lance \
	-filer="$filer" -localSocket=s3.sock -allowDeleteBucketNotEmpty=false
