<clickhouse>
  <!-- The image logs only to files, which would not explain a failed test. -->
  <logger>
    <level>warning</level>
    <console>1</console>
  </logger>

  <!-- Replicated tables and ON CLUSTER need a Keeper. This one runs inside the server. -->
  <keeper_server>
    <tcp_port>9181</tcp_port>
    <server_id>1</server_id>
    <enable_ipv6>false</enable_ipv6>
    <coordination_settings>
      <force_sync>false</force_sync>
    </coordination_settings>
    <raft_configuration>
      <server>
        <id>1</id>
        <hostname>127.0.0.1</hostname>
        <port>9234</port>
      </server>
    </raft_configuration>
  </keeper_server>
  <zookeeper>
    <node>
      <host>127.0.0.1</host>
      <port>9181</port>
    </node>
  </zookeeper>
  <distributed_ddl>
    <path>/clickhouse/task_queue/ddl</path>
  </distributed_ddl>

  <!-- Replicas fetch parts from each other with no login, and all of them are in this server. -->
  <interserver_listen_host>127.0.0.1</interserver_listen_host>
  <interserver_http_host>127.0.0.1</interserver_http_host>

  <macros>
    <cluster>default</cluster>
    <layer>01</layer>
    <shard>01</shard>
    <replica>r1</replica>
  </macros>
</clickhouse>
