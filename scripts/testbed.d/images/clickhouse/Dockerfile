ARG BASE
FROM $BASE
COPY config.xml users.xml /etc/clickhouse-server/
COPY entrypoint.sh /
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    LANG=C.UTF-8 TZ=UTC CLICKHOUSE_CONFIG=/etc/clickhouse-server/config.xml
VOLUME /var/lib/clickhouse
EXPOSE 8123 9000 9009
ENTRYPOINT ["/entrypoint.sh"]
