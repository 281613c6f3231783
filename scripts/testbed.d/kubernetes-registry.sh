# The registry from which the nodes pull every image, whichever registry its name has. It serves the engine's
# own files through links, so an image costs nothing until a pod on some node needs it.

registry=$cluster/registry
engine_blobs=$dir/data/containerd/daemon/io.containerd.content.v1.content/blobs/sha256
sandbox_image=zukhruf-testbed/sandbox:latest

start_registry() {
	mkdir -p "$registry/hosts/_default"
	# Without the empty table, containerd ignores the file.
	printf 'server = "http://%s:5000"\n[host]\n' "$net.0.1" >"$registry/hosts/_default/hosts.toml"
	cat >"$registry/config.yaml" <<YAML
version: 0.1
log: {level: error, accesslog: {disabled: true}}
http: {addr: "$net.0.1:5000"}
storage:
  filesystem: {rootdirectory: $registry}
  maintenance: {readonly: {enabled: true}, uploadpurging: {enabled: false}}
YAML
	spawn_inside control-plane cluster-registry docker-registry serve "$registry/config.yaml"
	# The first process of every pod only has to stay.
	engine build --quiet --tag "$sandbox_image" - >/dev/null <<<$'FROM busybox:latest\nCMD ["sleep", "infinity"]'
}

# build_probe makes the image that the tests of package docker run. On an engine they import it themselves, with
# nothing but the probe in it. Copying files into a pod needs sh and tar, so this one has BusyBox too.
# A node does not pull a tag twice, so the tag is a digest of the source.
build_probe() {
	local source=$support/../../docker/internal/probe context=$cluster/probe
	probe_image=zukhruf-testbed/probe:$(cat "${BASH_SOURCE[0]}" "$source"/{.,main}/*.go | sha256sum | cut -c1-16)
	! engine image inspect "$probe_image" >/dev/null 2>&1 || return 0
	CGO_ENABLED=0 go -C "$source" build -ldflags=-s -o "$context/probe" ./main
	engine build --quiet --tag "$probe_image" --file - "$context" >/dev/null <<-DOCKERFILE
		FROM scratch
		COPY --from=busybox:latest /bin /bin
		COPY probe /
		ENTRYPOINT ["/probe"]
		VOLUME /anonymous
	DOCKERFILE
}

# publish_images adds the images that are new or were built again, in the layout of the registry's storage.
publish_images() {
	local tags=("${image_tags[@]}" "$sandbox_image" "$probe_image") digests i path repository current
	digests=$(engine image inspect --format '{{.Id}}' "${tags[@]}")
	mapfile -t digests <<<"$digests"
	for i in "${!tags[@]}"; do
		path=${tags[i]%:*}
		[[ $path == */* ]] || path=library/$path
		repository=$registry/docker/registry/v2/repositories/$path
		current=$repository/_manifests/tags/${tags[i]##*:}/current
		[[ ! -e $current/link || $(<"$current/link") != "${digests[i]}" ]] || continue
		publish_blob "${digests[i]#sha256:}"
		mkdir -p "$current"
		printf %s "${digests[i]}" >"$current/link"
	done
}

# publish_blob HASH adds a blob to $repository, and if it is an index or a manifest, the blobs that it lists.
publish_blob() {
	local blob=$registry/docker/registry/v2/blobs/sha256/${1:0:2}/$1 listed
	local links=("$repository"/{_layers,_manifests/revisions}/sha256/"$1")
	mkdir -p "$blob" "${links[@]}"
	ln -f "$engine_blobs/$1" "$blob/data"
	printf sha256:%s "$1" | tee "${links[@]/%//link}" >/dev/null
	[[ $(head -c 1 "$blob/data") == "{" ]] || return 0
	for listed in $(grep -oP '"digest": *"sha256:\K\w+' "$blob/data"); do
		publish_blob "$listed"
	done
}
