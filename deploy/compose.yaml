# The weather example on PostgreSQL, with a server and two workers:
#   POSTGRES_PASSWORD=letters-and-digits docker compose -f deploy/compose.yaml up
name: infill

x-infill: &infill
  build: ..
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy
  volumes:
    - project:/project

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: infill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    ports:
      - 127.0.0.1:54320:5432
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=infill]
      interval: 2s
      retries: 30

  server:
    <<: *infill
    command: [serve, --slots, "0"]
    # The dashboard listens on loopback alone, so it has to be the host's.
    network_mode: host
    environment:
      INFILL_STORE: postgres://infill@127.0.0.1:54320/infill
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}

  worker:
    <<: *infill
    command: [worker]
    # Time for the runs in flight to finish.
    stop_grace_period: 5m
    deploy:
      replicas: 2
    environment:
      INFILL_STORE: postgres://infill@postgres/infill
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}

volumes:
  project:
  store:
