services:
  seed:
    image: busybox
    command: sh -c 'echo seeded > /srv/page'
    volumes: [site:/srv]
  web:
    image: web:1
    ports: ["127.0.0.1::80"]
    volumes: [site:/srv]
    depends_on:
      seed: {condition: service_completed_successfully}
    healthcheck:
      test: curl -fs http://localhost/srv/page | grep -q seeded
      interval: 10ms
      retries: 1000
volumes:
  site:
