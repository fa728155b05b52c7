# The weather example on PostgreSQL, with a server and two workers:
#   export POSTGRES_PASSWORD=choose-one
#   docker compose -f deploy/compose.yaml run --rm worker token create ada --role operator
#   docker compose -f deploy/compose.yaml up
name: infill

x-infill: &infill
  build: ..
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy
  volumes:
    - project:/project
  environment:
    INFILL_STORE: postgres://infill@postgres/infill
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: infill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=infill]
      interval: 2s
      retries: 30

  server:
    <<: *infill
    command: [serve, --slots, "0", --listen, "0.0.0.0:3000"]
    ports:
      - 127.0.0.1:3000:3000

  worker:
    <<: *infill
    command: [worker]
    # Time for the runs in flight to finish.
    stop_grace_period: 5m
    deploy:
      replicas: 2

volumes:
  project:
  store:
