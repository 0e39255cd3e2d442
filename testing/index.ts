export { createBucket } from './create-bucket.js';
export { createMysql, type MysqlTestDatabase } from './create-mysql.js';
export { createPostgres } from './create-postgres.js';
export { freePort } from './free-port.js';
export { BUILT_COMMAND, millrace, startMillrace } from './millrace-process.js';
export { startServer } from './servers/start-servers.js';
export { canParseSql, translated, unparsed } from './sql-parsers.js';
export { redisUrl, tempFolder } from './test-run.js';
export { waitFor } from './wait-for.js';
