ARG BASE
FROM $BASE
ARG MAJOR
ARG EXTRA_PATH
ARG DATA=/var/lib/postgresql/data
ARG VOLUME=$DATA
COPY docker-entrypoint.sh /usr/local/bin/
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin$EXTRA_PATH \
    LANG=en_US.utf8 PG_MAJOR=$MAJOR PGDATA=$DATA
VOLUME $VOLUME
EXPOSE 5432
STOPSIGNAL SIGINT
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["postgres"]
