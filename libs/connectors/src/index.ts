import type { ConnectorRegistry } from '#model';
import { duckdb } from './duckdb/index.js';
import { file } from './file/index.js';
import { ga4 } from './ga4/index.js';
import { informix } from './informix/index.js';
import { mailchimp } from './mailchimp/index.js';
import { mysql } from './mysql/index.js';
import { oracle } from './oracle/index.js';
import { odbc } from './odbc/index.js';
import { postgres } from './postgres/index.js';
import { redshift } from './redshift/index.js';
import { salesforce } from './salesforce/index.js';
import { snowflake } from './snowflake/index.js';
import { sqlserver } from './sqlserver/index.js';

export type { Catalog, CopyQuery, ReadingSession, WritingSession } from '#kits/database/session';
export { SqlSource } from '#kits/database/sql-source';
export { SqlTarget } from '#kits/database/sql-target';
export { realPathOf, setFileRoots } from '#kits/files/file-roots';

export const connectors: ConnectorRegistry = {
  duckdb,
  file,
  ga4,
  informix,
  mailchimp,
  mysql,
  odbc,
  oracle,
  postgres,
  redshift,
  salesforce,
  snowflake,
  sqlserver,
};
