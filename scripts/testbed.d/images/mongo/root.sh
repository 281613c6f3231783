root_mongo() {
	local root=$1 programs=$1/usr/local/bin
	mkdir -p "$root/usr"
	unpack_conda "$root" /usr/local mongodb=7.0 nodejs=22
	# conda-forge has no mongosh, but its makers publish it on npm.
	PATH=$programs:$PATH npm install --global --prefix "$root/usr/local" \
		--ignore-scripts --omit=optional --no-audit --no-fund mongosh@2.5
	find "$root/usr/local/lib/node_modules" -type f \( -name '*.map' -o -name '*.ts' -o -name '*.md' \) -delete
	rm -r "$programs"/{mongos,npm,npx} "$root/usr/local/lib/node_modules/npm"
	unpack_base trixie "$root" "${gnu_tools[@]}"
	add_users "$root" mongodb:999:/data/db
	install -d -o 999 -g 999 "$root"/data/{db,configdb}
}
