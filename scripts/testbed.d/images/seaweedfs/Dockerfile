ARG BASE
FROM $BASE
COPY entrypoint.sh /
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
VOLUME /data
WORKDIR /data
EXPOSE 7333 8080 8333 8888 9333 18080 18888 19333
ENTRYPOINT ["/entrypoint.sh"]
