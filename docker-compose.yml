# Postgres, the server and a worker. There is no default password:
#
#   echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env
#   docker compose up --build
#
# The server's output has the one-time link that creates the admin.

x-secondread: &secondread
  build: .
  restart: unless-stopped
  init: true
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    DATABASE_URL: postgres://secondread@postgres/secondread
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    SECONDREAD_URL: ${SECONDREAD_URL:-http://localhost:8470}
    SECONDREAD_SMTP_URL: ${SECONDREAD_SMTP_URL:-}
    SECONDREAD_MAIL_FROM: ${SECONDREAD_MAIL_FROM:-}
    OPENREVIEW_USERNAME: ${OPENREVIEW_USERNAME:-}
    OPENREVIEW_PASSWORD: ${OPENREVIEW_PASSWORD:-}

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

  worker:
    <<: *secondread
    command: [worker]

volumes:
  database:
