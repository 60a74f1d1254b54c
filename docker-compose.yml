# Postgres, the server and a worker. There is no default password:
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose up --build
#
# The server's output has the one-time link that creates the admin. Any other setting goes into .env too.

x-secondread: &secondread
  build: .
  restart: unless-stopped
  init: true
  stop_grace_period: 30s
  env_file: .env
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    DATABASE_URL: postgres://secondread@postgres/secondread
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    SECONDREAD_URL: ${SECONDREAD_URL:-http://localhost:8470}
  volumes:
    - models:/models

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: secondread
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, as the server that sets up a new volume answers only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=secondread]
      interval: 2s
      retries: 60

  server:
    <<: *secondread
    command: [serve, --listen, "0.0.0.0:8470", --no-worker]
    ports:
      - 127.0.0.1:8470:8470
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8470/ready"]
      start_period: 1m

  worker:
    <<: *secondread
    command: [worker]

volumes:
  database:
  models:
