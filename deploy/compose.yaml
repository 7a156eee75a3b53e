# Put POSTGRES_PASSWORD (openssl rand -hex 16) in deploy/.env, then: docker compose --file deploy/compose.yaml up
name: spendbrake

services:
  spendbrake:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      DATABASE_URL: postgresql://spendbrake:${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in deploy/.env}@postgres/spendbrake
      SPENDBRAKE_PUBLIC_URL: ${SPENDBRAKE_PUBLIC_URL:-http://localhost:8000}
      SPENDBRAKE_ALLOWED_HOSTS: spendbrake
      SPENDBRAKE_TRUSTED_PROXIES: ${SPENDBRAKE_TRUSTED_PROXIES:-}
      EMAIL_URL: ${EMAIL_URL:-}
      SPENDBRAKE_EMAIL_FROM: ${SPENDBRAKE_EMAIL_FROM:-}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - spendbrake:/var/lib/spendbrake # Holds the secret key.
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 150s # Longer than SPENDBRAKE_GRACE_S, so that streams can end.
    restart: unless-stopped

  postgres:
    image: postgres:15 # No later than the pg_dump in the image above, which makes the backups.
    command: [postgres, -c, shared_buffers=512MB, -c, max_wal_size=4GB, -c, max_connections=300]
    environment:
      POSTGRES_USER: spendbrake
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=spendbrake]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  spendbrake:
  postgres:
