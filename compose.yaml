# Two replicas on one PostgreSQL, at ports 8000 and 8001:
#   LOGITD_API_KEY=... POSTGRES_PASSWORD=... docker compose up --build
x-replica: &replica
  build: .
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    database:
      condition: service_healthy
  environment:
    LOGITD_API_KEY: ${LOGITD_API_KEY:?set LOGITD_API_KEY}
    LOGITD_PREDICT_KEY: ${LOGITD_PREDICT_KEY:-}
    LOGITD_STORE: postgresql://logitd@database/logitd
    PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}

services:
  first:
    <<: *replica
    ports: ["127.0.0.1:8000:8000"]
  second:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: logitd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["models:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=logitd"]
      interval: 2s
      retries: 30

volumes:
  models:
