# The database clients that the tests in compat/dbclients run, and the servers that
# those of redis and nats run locally. compat/clients runs the Docker client for Python.

# install_database_clients installs those that are missing, for the whole machine.
install_database_clients() {
	local pair missing=()
	# Programs are found by name, because one that did not come from Debian serves as well.
	for pair in psql:postgresql-client mariadb:mariadb-client-core javac:default-jdk-headless npm:npm \
		redis-server:redis-server nats-server:nats-server; do
		command -v "${pair%:*}" >/dev/null || missing+=("${pair#*:}")
	done
	# PyMySQL needs python3-cryptography for an account's first login to MySQL.
	local library
	for library in libpostgresql-jdbc-java libmariadb-java \
		python3-psycopg python3-pymysql python3-cryptography python3-mysqldb python3-docker; do
		[[ $(dpkg-query --show --showformat '${db:Status-Status}' "$library" 2>/dev/null) == installed ]] ||
			missing+=("$library")
	done
	install_packages "${missing[@]}"
	install_node_packages pg@8.23.1 mysql2@3.27.0
}

# install_node_packages NAME@VERSION... installs each package that npm's global folder lacks in any version.
install_node_packages() {
	local folder package missing=()
	folder=$(npm root --global)
	for package; do
		[[ -d $folder/${package%@*} ]] || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	say "installing ${missing[*]}"
	begin npm npm install --global --ignore-scripts --no-audit --no-fund "${missing[@]}"
	finish npm
}
