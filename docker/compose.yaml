# The whole stack on one machine. It needs docker/.env: see docs/deployment.md.
name: millrace

x-settings: &settings
  MILLRACE_DATABASE_URL: postgres://millrace:${POSTGRES_PASSWORD:?}@postgres/millrace?sslmode=disable
  MILLRACE_REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis
  MILLRACE_STAGING_URL: s3://millrace/staging
  MILLRACE_SECRET_KEY: ${MILLRACE_SECRET_KEY:?}
  MILLRACE_OLD_SECRET_KEYS: ${MILLRACE_OLD_SECRET_KEYS:-}
  MILLRACE_FILE_ROOTS: /data
  MILLRACE_TOKEN_FOLDER: /var/lib/millrace/tokens
  MILLRACE_PLUGINS: ${MILLRACE_PLUGINS:-}
  MILLRACE_DRAIN_SECONDS: 30
  AWS_ENDPOINT_URL_S3: http://s3:9000
  AWS_ACCESS_KEY_ID: millrace
  AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?}
  AWS_EC2_METADATA_DISABLED: 'true'

x-role: &role
  build: { context: .., dockerfile: docker/Dockerfile }
  environment: *settings
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  # Scratch can outgrow memory, so /tmp is a volume and not a tmpfs.
  volumes: [/tmp, data:/data, tokens:/var/lib/millrace/tokens]
  stop_grace_period: 60s
  healthcheck:
    test: [CMD, node, --eval, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    timeout: 5s
    start_period: 60s
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
    s3: { condition: service_healthy }

services:
  orchestrator:
    <<: *role
    command: [orchestrator]
    environment:
      <<: *settings
      MILLRACE_API_TOKEN: ${MILLRACE_API_TOKEN:?}
    ports: ['127.0.0.1:8080:8080']

  extractor:
    <<: *role
    command: [extractor]
    deploy: { replicas: 2 }

  loader:
    <<: *role
    command: [loader]

  postgres:
    image: postgres:18
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    environment:
      POSTGRES_USER: millrace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    shm_size: 256mb
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=millrace]
      interval: 3s
      start_period: 60s

  redis:
    image: redis:8
    command: [redis-server, --requirepass, '${REDIS_PASSWORD:?}', --maxmemory-policy, noeviction, --save, '']
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 3s
      start_period: 60s

  s3:
    image: chrislusf/seaweedfs:4.18
    # Only the S3 gateway checks a login, so the other parts listen on 127.0.0.1. The gateway's own gRPC port cannot be
    # kept there, and so demands a client certificate that only this container has.
    entrypoint:
      - sh
      - -c
      - >-
        echo "$$S3_ADMIN_CERTIFICATE" | base64 -d >"$$WEED_GRPC_CA" &&
        exec weed server -dir=/data -ip=127.0.0.1 -master.peers=none -master.telemetry=false
        -master.volumeSizeLimitMB=256 -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port=9000 -s3.port.iceberg=0
    restart: unless-stopped
    environment:
      AWS_ACCESS_KEY_ID: millrace
      AWS_SECRET_ACCESS_KEY: ${S3_PASSWORD:?}
      S3_ADMIN_CERTIFICATE: ${S3_ADMIN_CERTIFICATE:?run docker/make-env.sh again}
      WEED_GRPC_CA: &certificate /tmp/admin.pem
      WEED_GRPC_S3_CERT: *certificate
      WEED_GRPC_S3_KEY: *certificate
    volumes: [s3:/data]
    healthcheck:
      # This also makes the bucket.
      test: |
        ask() { echo "$$1" | weed shell -master=127.0.0.1:9333; }
        ask s3.bucket.list | grep -q millrace || { ask 's3.bucket.create -name millrace'; exit 1; }
        wget -q -O /dev/null http://127.0.0.1:9000/healthz
      interval: 1m
      start_period: 60s
      start_interval: 3s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../deploy/helm/millrace/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus
    ports: ['127.0.0.1:9090:9090']

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/millrace.json
      # Each of these would call Grafana Labs or Gravatar.
      GF_ANALYTICS_REPORTING_ENABLED: 'false'
      GF_ANALYTICS_CHECK_FOR_UPDATES: 'false'
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: 'false'
      GF_ANALYTICS_FEEDBACK_LINKS_ENABLED: 'false'
      GF_NEWS_NEWS_FEED_ENABLED: 'false'
      GF_PLUGINS_PREINSTALL_DISABLED: 'true'
      GF_PLUGINS_PLUGIN_ADMIN_ENABLED: 'false'
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: 'true'
      GF_SECURITY_DISABLE_GRAVATAR: 'true'
      GF_SNAPSHOTS_EXTERNAL_ENABLED: 'false'
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/millrace.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/millrace.yaml:ro
      - ../deploy/helm/millrace/files/dashboard.json:/etc/grafana/dashboards/millrace.json:ro
      - grafana:/var/lib/grafana
    ports: ['127.0.0.1:3000:3000']

volumes:
  data:
  tokens:
  postgres:
  s3:
  prometheus:
  grafana:
