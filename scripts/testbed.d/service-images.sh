# The stand-ins for the default images of the service packages, built as images.sh describes.

image_tags+=(
	[mongo]=mongo:7.0
	[redis]=redis:8-alpine
	[redis_valkey]=valkey/valkey:8-alpine
	[nats]=nats:2-alpine
	[rabbitmq]=rabbitmq:4-management
	[seaweedfs]=chrislusf/seaweedfs:4.44
)

image_arguments+=(
	[redis_valkey]="NAME=valkey"
)

# copy_local_servers puts the programs that packages mongodb and s3 run locally on the testbed's PATH.
# They are copied out of the stand-ins, which is much faster than installing them again.
copy_local_servers() {
	copy_programs mongo mongod mongosh
	copy_programs seaweedfs weed
}

# copy_programs IMAGE PROGRAM... copies the image's /usr/local, unless the copy is of the present recipe.
copy_programs() {
	local image=$1 copy=$local_servers/$1 container program
	shift
	! cmp -s "$dir/images/$image.recipe" "$copy/recipe" || return 0
	rm -rf "$copy"
	container=$(engine create --network none "${image_tags[$image]}" none)
	engine cp --quiet "$container:/usr/local" "$copy"
	engine rm --volumes "$container" >/dev/null
	for program; do
		ln -sf "$copy/bin/$program" "$dir/bin/"
	done
	cp "$dir/images/$image.recipe" "$copy/recipe"
}
