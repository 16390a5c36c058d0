# test -f .env || (umask 077; echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" > .env)
# docker compose run --rm service keys create administrator --scope admin --create-store
# docker compose up --detach

x-fairfundus: &fairfundus
  image: fairfundus
  restart: unless-stopped
  environment:
    FAIRFUNDUS_DATABASE_URL: postgresql://fairfundus:${POSTGRES_PASSWORD:?write it to .env}@database/fairfundus
    FAIRFUNDUS_WORKER: "false"
  depends_on:
    database:
      condition: service_healthy

services:
  service:
    <<: *fairfundus
    build: .
    stop_grace_period: 2m
    ports:
      - 127.0.0.1:8000:8000 # Put a proxy with TLS in front before other machines reach it.

  worker:
    <<: *fairfundus
    pull_policy: never # It runs the image that `service` builds.
    command: [worker, --name, worker-1]
    healthcheck:
      disable: true

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fairfundus
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?write it to .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fairfundus]
      interval: 5s

volumes:
  database:
