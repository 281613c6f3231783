# Stand-ins for the official images. The first word of an image's name is its folder under images/.
# There, root.sh defines root_NAME, which fills a root file system, and the Dockerfile adds the entrypoint.

declare -A image_tags=(
	[busybox]=busybox:latest
	[postgres_18]=postgres:18-alpine
	[postgres_15]=postgres:15
	[postgres_postgis]=postgis/postgis:17-3.5
	[mysql_9]=mysql:lts
	[mysql_8]=mysql:8.4
	[mariadb]=mariadb:lts
	[clickhouse]=clickhouse:lts
)

# The build arguments of the images that share a Dockerfile.
declare -A image_arguments=(
	[postgres_18]="MAJOR=18 DATA=/var/lib/postgresql/18/docker VOLUME=/var/lib/postgresql"
	[postgres_15]="MAJOR=15 EXTRA_PATH=:/usr/lib/postgresql/15/bin"
	[postgres_postgis]="MAJOR=17 EXTRA_PATH=:/usr/lib/postgresql/17/bin"
	[mysql_9]="MAJOR=9.6"
	[mysql_8]="MAJOR=8.4"
)

image_folder() { echo "$support/images/${1%%_*}"; }

# recipe IMAGE prints a digest of all that the image is made from.
recipe() {
	cat "$support"/{images,packages}.sh "$support/images/entrypoint.sh" "$(image_folder "$1")"/* | sha256sum | cut -c1-16
}

gnu_tools=(coreutils findutils grep gzip hostname sed tar)

# unpack_base SUITE ROOT PACKAGE... adds what all database images have, and the given packages.
unpack_base() {
	local suite=$1 root=$2 folder
	shift 2
	mkdir -p "$root"/{docker-entrypoint-initdb.d,root,run,tmp,usr/local/bin,var/tmp}
	chmod 1777 "$root"/{tmp,var/tmp}
	ln -s ../run "$root/var/run"
	for folder in bin lib lib64 sbin; do
		mkdir -p "$root/usr/$folder"
		ln -s "usr/$folder" "$root/$folder"
	done
	unpack_debian "$suite" "$root" bash dash gosu libc-bin tzdata "$@"
	ln -sf /usr/share/zoneinfo/UTC "$root/etc/localtime"
	install -D "$support/images/entrypoint.sh" "$root/usr/local/lib/entrypoint.sh"
}

# add_users ROOT NAME:ID:HOME writes the user database: root, nobody and one more.
add_users() {
	local entry user id home
	for entry in root:0:/root "$2" nobody:65534:/; do
		IFS=: read -r user id home <<<"$entry"
		echo "$user:x:$id:$id::$home:/bin/sh" >>"$1/etc/passwd"
		echo "$user:x:$id:" >>"$1/etc/group"
	done
}

# begin_images starts a step for each image whose recipe has changed since it was built.
# The steps need the engine only at their end, and wait for it there.
begin_images() {
	local image
	building=()
	for image in "${!image_tags[@]}"; do
		[[ -e $dir/images/$image.recipe && $(<"$dir/images/$image.recipe") == "$(recipe "$image")" ]] || building+=("$image")
	done
	((${#building[@]})) || return 0
	say "building ${building[*]}"
	mkdir -p "$dir/build" "$dir/images"
	for image in "${building[@]}"; do
		begin "$image" build_image "$image"
	done
}

build_image() {
	local image=$1 root=$dir/build/$1 base=zukhruf-testbed/root:$1 argument flags=()
	mkdir "$root"
	# shellcheck source=/dev/null
	. "$(image_folder "$image")/root.sh"
	"root_$image" "$root"
	until engine version >/dev/null 2>&1; do
		kill -0 $$
		sleep 0.5
	done
	# The containerd store would spend most of the build compressing a plain archive, but keeps a gzip file as it is.
	tar -C "$root" -c . | pigz -0 | engine import - "$base"
	for argument in "BASE=$base" ${image_arguments[$image]:-}; do
		flags+=(--build-arg "$argument")
	done
	engine build --force-rm "${flags[@]}" --tag "${image_tags[$image]}" "$(image_folder "$image")"
	engine rmi "$base"
	recipe "$image" >"$dir/images/$image.recipe"
}

# forget_missing_images has an image that someone removed from the engine built again.
forget_missing_images() {
	local image present
	present=$(engine images --format '{{.Repository}}:{{.Tag}}')
	for image in "${!image_tags[@]}"; do
		grep -qxF "${image_tags[$image]}" <<<"$present" || rm -f "$dir/images/$image.recipe"
	done
}
