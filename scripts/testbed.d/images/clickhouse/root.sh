# Debian 12 is the last release that has a ClickHouse server.
root_clickhouse() {
	local root=$1
	unpack_base bookworm "$root" "${gnu_tools[@]}" clickhouse-server clickhouse-client
	# ZooKeeper stands in for ClickHouse Keeper. It runs without these packages' other dependencies.
	unpack_debian_alone bookworm "$root" openjdk-17-jre-headless lib{zookeeper,slf4j,dropwizard-metrics,snappy,commons-io}-java
	add_users "$root" clickhouse:101:/var/lib/clickhouse
	install -d -o 101 -g 101 -m 777 "$root"/var/{lib/clickhouse,log/clickhouse-server} \
		"$root"/etc/clickhouse-server/{,config.d,users.d}
}
