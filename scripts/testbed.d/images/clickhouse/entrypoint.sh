#!/bin/bash
# shellcheck source=../entrypoint.sh
. /usr/local/lib/entrypoint.sh

run_sql() {
	clickhouse-client --multiquery --host 127.0.0.1 --user "$CLICKHOUSE_USER" \
		${CLICKHOUSE_PASSWORD:+--password "$CLICKHOUSE_PASSWORD"} "$@"
}

# users prints the override of users.xml. With nothing set, the default user is shut off the network.
users() {
	if [[ $CLICKHOUSE_USER == default && -z $CLICKHOUSE_PASSWORD && ${CLICKHOUSE_DEFAULT_ACCESS_MANAGEMENT:-0} == 0 ]]; then
		echo '<yandex><users><default><networks replace="1"><ip>::1</ip><ip>127.0.0.1</ip></networks></default></users></yandex>'
		return
	fi
	cat <<XML
<yandex><users>
  <default remove="1"/>
  <$CLICKHOUSE_USER>
    <password><![CDATA[${CLICKHOUSE_PASSWORD//]]>/]]]]><![CDATA[>}]]></password>
    <networks><ip>::/0</ip></networks>
    <profile>default</profile>
    <quota>default</quota>
  </$CLICKHOUSE_USER>
</users></yandex>
XML
}

# start_keeper runs ZooKeeper if the configuration asks for ClickHouse Keeper, which this server predates.
# Like the Keeper inside a current server, it is up before the server takes queries.
start_keeper() {
	local port jars
	port=$(sed -n '/<keeper_server>/,/<\/keeper_server>/s|.*<tcp_port>\(.*\)</tcp_port>.*|\1|p' /dev/null /etc/clickhouse-server/config.d/*.xml)
	[[ -n $port ]] || return 0
	jars=$(printf '/usr/share/java/%s.jar:' zookeeper zookeeper-jute slf4j-api slf4j-nop metrics-core snappy-java commons-io)
	/usr/lib/jvm/java-17-openjdk-*/bin/java -Xmx128m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$jars" \
		-Dzookeeper.admin.enableServer=false -Dzookeeper.jmx.log4j.disable=true -Dzookeeper.forceSync=no -Dzookeeper.preAllocSize=1024 \
		org.apache.zookeeper.server.ZooKeeperServerMain "$port" /var/tmp/zookeeper &
	await_temporary_server $! keeper_serves "$port"
}

keeper_serves() (
	exec 3<>"/dev/tcp/127.0.0.1/$1" && echo srvr >&3 && timeout 1 grep -q standalone <&3
)

initialise() {
	clickhouse-server --config-file="$CLICKHOUSE_CONFIG" -- --listen_host=127.0.0.1 &
	local server=$!
	await_temporary_server $server run_sql --query 'SELECT 1'
	[[ -z $CLICKHOUSE_DB ]] || run_sql --query "CREATE DATABASE IF NOT EXISTS $CLICKHOUSE_DB"
	run_init_folder
	kill $server
	wait $server
}

[[ $# == 0 || $1 == --* ]] || exec "$@"
read_secret_files CLICKHOUSE_PASSWORD
export CLICKHOUSE_USER=${CLICKHOUSE_USER:-default}
own clickhouse /var/lib/clickhouse /var/log/clickhouse-server
((EUID != 0)) || exec gosu clickhouse "$0" "$@"
[[ $CLICKHOUSE_SKIP_USER_SETUP == 1 ]] || users >/etc/clickhouse-server/users.d/default-user.xml
cd /var/lib/clickhouse || exit
start_keeper
if [[ ! -d data || -n $CLICKHOUSE_ALWAYS_RUN_INITDB_SCRIPTS ]] && [[ -n $CLICKHOUSE_DB$(ls -A /docker-entrypoint-initdb.d) ]]; then
	initialise
fi
exec clickhouse-server --config-file="$CLICKHOUSE_CONFIG" "$@"
