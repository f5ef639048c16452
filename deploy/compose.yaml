# POSTGRES_PASSWORD (letters and digits), OUTLAST_SERVER_PASSWORD and a provider's key go into .env beside this file.
name: outlast

x-outlast: &outlast
  image: outlast
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true # Keepers are orphans, and something must reap them.
  restart: unless-stopped
  depends_on:
    namespace: { condition: service_completed_successfully }

x-team: &team
  TEMPORAL_ADDRESS: temporal:7233
  OUTLAST_DATABASE_URL: postgresql://postgres:${POSTGRES_PASSWORD:?}@postgres:5432/outlast
  OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318

x-worker: &worker
  <<: *outlast
  environment:
    <<: *team
    ANTHROPIC_API_KEY:
    OPENAI_API_KEY:
    GEMINI_API_KEY:
    OPENROUTER_API_KEY:
  # Stopping a container kills its keepers, so this is longer than the worker's drain.
  stop_grace_period: 11m
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8081/readyz"]
    start_period: 60s

services:
  worker-1:
    <<: *worker
    command: [worker, --host, worker-1, --drain, 10m, --health-port, "8081"]
    volumes: ["worker-1:/home/outlast"]

  worker-2:
    <<: *worker
    command: [worker, --host, worker-2, --drain, 10m, --health-port, "8081"]
    volumes: ["worker-2:/home/outlast"]

  server:
    <<: *outlast
    command: [serve, --listen, 0.0.0.0, --port, "4096"]
    environment:
      <<: *team
      OUTLAST_SERVER_PASSWORD: ${OUTLAST_SERVER_PASSWORD:?}
    ports: ["127.0.0.1:4096:4096"]

  postgres:
    image: postgres:16
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    environment:
      POSTGRES_DB: outlast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 60

  schema:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [sh, /temporal-schema.sh]
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: postgres
      SQL_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["./temporal-schema.sh:/temporal-schema.sh:ro"]
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: "5432"
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: postgres
      POSTGRES_PWD: ${POSTGRES_PASSWORD:?}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/tuning.yaml
    ports: ["127.0.0.1:7233:7233"]
    volumes: ["./temporal-tuning.yaml:/etc/temporal/tuning.yaml:ro"]
    depends_on:
      schema: { condition: service_completed_successfully }

  namespace:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [sh, -c]
    command:
      - >-
        until temporal operator namespace describe --namespace default;
        do temporal operator namespace create --namespace default --retention 7d; sleep 2; done
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    depends_on: [temporal]

  temporal-ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports: ["127.0.0.1:8233:8080"]
    depends_on: [temporal]

  collector:
    image: otel/opentelemetry-collector:0.120.0
    restart: unless-stopped
    volumes: ["./collector.yaml:/etc/otelcol/config.yaml:ro"]

volumes:
  postgres:
  worker-1:
  worker-2:
