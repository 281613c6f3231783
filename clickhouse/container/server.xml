<clickhouse>
  <!-- The image logs only to files, which would not explain a failed test. -->
  <logger>
    <level>warning</level>
    <console>1</console>
  </logger>
  <!-- A dropped table's data would stay in memory for eight minutes. -->
  <database_atomic_delay_before_drop_table_sec>0</database_atomic_delay_before_drop_table_sec>
</clickhouse>
