# export BINSIM_PASSWORD=... BINSIM_TOKEN=...
# docker compose up --wait
# export BINSIM_DATABASE_URL=postgresql://postgres:$BINSIM_PASSWORD@127.0.0.1:5432/binsim
# The page is then at http://127.0.0.1:8765/?token=$BINSIM_TOKEN
services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_DB: binsim
      POSTGRES_PASSWORD: ${BINSIM_PASSWORD:?Choose a password, and set BINSIM_PASSWORD to it}
    command: postgres -c shared_buffers=1GB -c work_mem=64MB -c max_wal_size=4GB -c random_page_cost=1.1
    ports:
      - "127.0.0.1:${BINSIM_PORT:-5432}:5432"
    volumes:
      - data:/var/lib/postgresql
    shm_size: 1gb  # parallel scans need more than Docker's 64 MB
    healthcheck:
      # Over TCP, because the image's temporary server for first set-up answers on the socket.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=postgres", "--dbname=binsim"]
      interval: 2s
      timeout: 3s
      retries: 30
    restart: unless-stopped

  service:
    build: .
    environment:
      BINSIM_DATABASE_URL: postgresql://postgres@postgres/binsim
      PGPASSWORD: ${BINSIM_PASSWORD}  # apart from the URL, so that it needs no escaping
      BINSIM_TOKEN: ${BINSIM_TOKEN:-}
      BINSIM_READ_TOKEN: ${BINSIM_READ_TOKEN:-}
    ports:
      - "127.0.0.1:${BINSIM_SERVICE_PORT:-8765}:8765"
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    stop_grace_period: 15m  # as long as an ingest may take
    restart: unless-stopped

volumes:
  data:
