# Servers for `npm test` where there is no micromamba. Keep the settings in step with tests/support/servers/definitions.ts.
services:
  postgres:
    image: postgres:18
    command: >-
      postgres -c max_connections=300 -c timezone=America/Los_Angeles -c fsync=off -c full_page_writes=off
      -c wal_level=logical -c max_replication_slots=50 -c max_wal_senders=50
    environment:
      POSTGRES_USER: millrace
      POSTGRES_PASSWORD: ${MILLRACE_TEST_PASSWORD:?}
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256 --encoding=UTF8 --locale=C
    shm_size: 512mb
    ports: ['127.0.0.1::5432']

  mysql:
    image: mysql:8.4
    command: >-
      --default-time-zone=+02:00 --mysqlx=OFF --max-connections=300 --performance-schema=OFF
      --innodb-doublewrite=OFF --innodb-flush-log-at-trx-commit=0 --innodb-flush-method=nosync --sync-binlog=0
    environment:
      MYSQL_ROOT_PASSWORD: ${MILLRACE_TEST_PASSWORD:?}
    ports: ['127.0.0.1::3306']

  redis:
    image: redis:8
    command: redis-server --requirepass ${MILLRACE_TEST_PASSWORD:?} --maxmemory-policy noeviction --save ""
    ports: ['127.0.0.1::6379']

  s3:
    image: quay.io/minio/minio:RELEASE.2025-01-20T14-49-07Z
    command: server /data --quiet
    environment:
      MINIO_ROOT_USER: millrace
      MINIO_ROOT_PASSWORD: ${MILLRACE_TEST_PASSWORD:?}
      MINIO_UPDATE: 'off'
      MINIO_BROWSER: 'off'
      MINIO_CALLHOME_ENABLE: 'off'
    ports: ['127.0.0.1::9000']
