# The conformance suite on the databases that need a container. Starting it accepts each image's licence.
name: SQL Server and Oracle

on: workflow_dispatch

permissions:
  contents: read

jobs:
  conformance:
    strategy:
      fail-fast: false
      matrix:
        type: [sqlserver, oracle]
    runs-on: ubuntu-latest
    timeout-minutes: 120
    env:
      # Of a server that lasts for this job, and listens only on 127.0.0.1.
      PASSWORD: Millrace-test-1
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2

      - name: Start SQL Server
        if: matrix.type == 'sqlserver'
        timeout-minutes: 10
        run: |
          docker run --detach --name server --publish 127.0.0.1:1433:1433 \
            --env ACCEPT_EULA=Y --env MSSQL_SA_PASSWORD="$PASSWORD" mcr.microsoft.com/mssql/server:2022-latest
          until docker exec server /opt/mssql-tools18/bin/sqlcmd -C -U sa -P "$PASSWORD" -Q 'SELECT 1'; do sleep 3; done
          echo "MILLRACE_TEST_SQLSERVER_URL=sqlserver://sa:$PASSWORD@127.0.0.1:1433" >> "$GITHUB_ENV"

      - name: Start Oracle
        if: matrix.type == 'oracle'
        timeout-minutes: 15
        run: |
          docker run --detach --name server --publish 127.0.0.1:1521:1521 \
            --env ORACLE_PASSWORD="$PASSWORD" gvenzl/oracle-free:23-slim
          until docker logs server 2>&1 | grep 'DATABASE IS READY TO USE'; do sleep 3; done
          docker exec --interactive server sqlplus -s / as sysdba <<'SQL'
          WHENEVER SQLERROR EXIT FAILURE
          ALTER SESSION SET CONTAINER = FREEPDB1;
          GRANT EXECUTE ON DBMS_CRYPTO TO system WITH GRANT OPTION;
          GRANT EXECUTE ON DBMS_FLASHBACK TO system WITH GRANT OPTION;
          GRANT EXECUTE ON DBMS_LOCK TO system WITH GRANT OPTION;
          SQL
          echo "MILLRACE_TEST_ORACLE_URL=oracle://system:$PASSWORD@127.0.0.1:1521/FREEPDB1" >> "$GITHUB_ENV"

      - run: npm ci
      - run: MILLRACE_TEST_THOROUGH=1 npm test -- tests/conformance sqlserver.test.ts -t ${{ matrix.type }}
