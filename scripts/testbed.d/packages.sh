# Packages from Debian and conda-forge: installed on this machine, or unpacked into a folder.

# install_packages PACKAGE... installs without starting or enabling any service that comes with them.
install_packages() {
	(($#)) || return 0
	say "installing $*"
	begin install apt_install "$@"
	finish install
}

apt_install() {
	local before
	before=$(system_units)
	# A source that is nothing to do with us may be unreachable. If it matters, the install says so.
	apt-get update -q || true
	DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 apt-get install -qy --no-install-recommends \
		-o DPkg::Lock::Timeout=300 -o DPkg::Options::=--force-unsafe-io "$@"
	if command -v systemctl >/dev/null; then
		comm -13 <(echo "$before") <(system_units) | xargs -r systemctl disable
	fi
}

system_units() {
	local unit
	for unit in /etc/systemd/system/*.wants/*; do
		echo "${unit##*/}"
	done | sort -u
}

# suite_apt SUITE ARGUMENT... runs apt-get as on an empty system of that Debian release,
# with this machine's mirror, proxy and keys.
suite_apt() {
	local state=$dir/build/apt-$1
	shift
	apt-get -q -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
		-o Dir::Cache::pkgcache=pkgcache.bin -o Dir::Cache::srcpkgcache= \
		-o Dir::Etc::sourcelist="$state/sources.list" -o Dir::Etc::sourceparts=- \
		-o Dir::Etc::preferences=- -o Dir::Etc::preferencesparts=- -o APT::Default-Release= \
		-o Acquire::Languages=none -o Acquire::GzipIndexes=false -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false \
		-o Acquire::Retries=3 -o APT::Sandbox::User=root -o Debug::NoLocking=true "$@"
}

# index_suite SUITE fetches a release's package list, unless another step has.
index_suite() (
	local state=$dir/build/apt-$1 mirror
	mkdir -p "$state/lists/partial"
	exec {indexing}<"$state"
	flock "$indexing"
	[[ ! -e $state/indexed ]] || return 0
	mirror=$(debian_mirror)
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >"$state/sources.list"
	touch "$state/status"
	suite_apt "$1" update --error-on=any
	touch "$state/indexed"
)

# debian_mirror prints where this machine's apt gets its own release from.
debian_mirror() {
	local release mirror
	release=$(. /etc/os-release && echo "${VERSION_CODENAME:-}")
	# shellcheck disable=SC2016 # $(REPO_URI) is apt's own notation.
	mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" 'Component: main' | sed -n 1p)
	[[ -n $mirror ]] || die "apt has no source for Debian $release main"
	echo "$mirror"
}

# unpack_debian SUITE ROOT PACKAGE... unpacks packages, with their dependencies, and runs none of their scripts.
# An argument of the form !PATTERN leaves out the dependencies whose names match.
unpack_debian() {
	local suite=$1 root=$2 debs argument packages=() left_out=()
	shift 2
	for argument; do
		if [[ $argument == !* ]]; then left_out+=("${argument#!}"); else packages+=("$argument"); fi
	done
	index_suite "$suite"
	debs=$(mktemp -d "$dir/build/debs.XXXXXX")
	mkdir "$debs/partial"
	suite_apt "$suite" install -y --download-only --no-install-recommends -o Dir::Cache::archives="$debs" "${packages[@]}"
	for argument in "${left_out[@]}"; do
		find "$debs" -name "${argument}_*.deb" -delete
	done
	extract_debs "$root" "$debs"
}

# unpack_debian_alone SUITE ROOT PACKAGE... is unpack_debian without the dependencies.
unpack_debian_alone() {
	local suite=$1 root=$2 debs
	shift 2
	index_suite "$suite"
	debs=$(mktemp -d "$dir/build/debs.XXXXXX")
	(cd "$debs" && suite_apt "$suite" download "$@")
	extract_debs "$root" "$debs"
}

extract_debs() {
	local deb
	for deb in "$2"/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -x -C "$1" --keep-directory-symlink \
			--exclude=./usr/share/{doc,info,locale,man}
	done
	rm -r "$2"
}

# unpack_conda ROOT PREFIX SPEC... installs conda-forge packages to run from PREFIX inside the root.
unpack_conda() {
	local root=$1 prefix=$2 cache
	shift 2
	command -v micromamba >/dev/null || die "micromamba is not on PATH, and $* must come from conda-forge"
	cache=$(mktemp -d "$dir/build/conda.XXXXXX")
	MAMBA_ROOT_PREFIX=$cache CONDA_PKGS_DIRS=$cache/pkgs MAMBA_REGISTER_ENVS=false \
		micromamba create --yes --quiet --override-channels --channel conda-forge \
		--prefix "$root$prefix" --relocate-prefix "$prefix" "$@"
	rm -rf "$root$prefix"/{conda-meta,include,man,share/{doc,info,man}}
	rm -rf "$root$prefix"/lib/*.a "$cache"
}
