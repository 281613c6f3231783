# Runs SeaweedFS on this machine, with the settings that s3.go gives a container. "weed server"
# would leave sockets in /tmp, so the master, the volume server and the filer each get a process.
set -e
mkdir -p data
# These hide any configuration of the machine's own SeaweedFS.
printf '[leveldb2]\nenabled = true\ndir = "data/filer"\n' >filer.toml
touch credential.toml master.toml notification.toml security.toml

weed() {
	exec "$0" -logtostderr=true "$@" -ip=127.0.0.1 -ip.bind=127.0.0.1
}
master=127.0.0.1:$ZUKHRUF_PORT_9333.$ZUKHRUF_PORT_19333
# Only newer versions have this listener.
no_lance=$("$0" filer -h 2>&1 | sed -n 's/^ *\(-s3.port.lance\) .*/\1=0/p')

weed master -port="$ZUKHRUF_PORT_9333" -port.grpc="$ZUKHRUF_PORT_19333" -mdir=data -telemetry=false -volumeSizeLimitMB=1024 &
weed volume -port="$ZUKHRUF_PORT_8080" -port.grpc="$ZUKHRUF_PORT_18080" -dir=data -master="$master" -max=10000 -preStopSeconds=0 &
weed filer -port="$ZUKHRUF_PORT_8888" -port.grpc="$ZUKHRUF_PORT_18888" -localSocket=filer.sock -master="$master" -saveToFilerLimit=1024 \
	-s3 -s3.port="$ZUKHRUF_PORT" -s3.port.grpc="$ZUKHRUF_PORT_18333" -s3.localSocket=s3.sock -s3.ip.bind=127.0.0.1 \
	-s3.port.iceberg=0 $no_lance -s3.allowDeleteBucketNotEmpty=false
