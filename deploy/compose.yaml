# PostgreSQL, Temporal, the server and three workers. docs/deployment.md says what goes in .env.
name: stretto

x-password: &password ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in deploy/.env}

x-stretto: &stretto
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    STRETTO_API_KEY: ${STRETTO_API_KEY:?Set STRETTO_API_KEY in deploy/.env}
    STRETTO_DATABASE_URL: postgresql://stretto@postgres/stretto
    PGPASSWORD: *password
    STRETTO_TEMPORAL_ADDRESS: temporal:7233
  volumes: ["./blueprints:/blueprints:ro"]
  depends_on:
    temporal-namespace: {condition: service_completed_successfully}

services:
  server:
    <<: *stretto
    command: serve --host 0.0.0.0 ${SERVED:-}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/health')"]
      interval: 15s
      start_period: 60s

  worker:
    <<: *stretto
    command: worker --grace 30 ${SERVED:-}
    stop_grace_period: 55s
    deploy: {replicas: 3}

  postgres:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    command: -c max_connections=250
    shm_size: 256m
    environment: {POSTGRES_USER: stretto, POSTGRES_PASSWORD: *password}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which the server that initialises the folder does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=stretto]
      interval: 3s
      retries: 40

  # Creates or upgrades Temporal's two databases, then exits.
  temporal-schema:
    image: temporalio/admin-tools:1.31.0
    environment: {SQL_PASSWORD: *password}
    entrypoint: [sh, -euc]
    command:
      - |
        sql() { temporal-sql-tool --plugin postgres12 --ep postgres -p 5432 -u stretto --db "$$@"; }
        for database in temporal temporal_visibility; do
          sql $$database create
          sql $$database setup-schema -v 0.0
          sql $$database update-schema -d /etc/temporal/schema/postgresql/v12/$${database#temporal_}/versioned
        done
    depends_on:
      postgres: {condition: service_healthy}

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: stretto
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    configs: [{source: temporal-dynamic, target: /etc/temporal/dynamic.yaml}]
    depends_on:
      temporal-schema: {condition: service_completed_successfully}

  # Waits for Temporal and makes sure of the namespace, then exits.
  temporal-namespace:
    image: temporalio/admin-tools:1.31.0
    environment: {TEMPORAL_ADDRESS: "temporal:7233"}
    entrypoint: [sh, -euc]
    command:
      - |
        for attempt in $$(seq 60); do
          temporal operator namespace describe -n default && exit
          temporal operator namespace create -n default --retention 24h || sleep 2
        done
        exit 1
    depends_on: [temporal]

configs:
  temporal-dynamic: {content: "{}"}

volumes:
  postgres:
