import { createRequire } from 'node:module';
import { codeOf, messageOf, MillraceError } from '#model';

// These types describe the part of the package `odbc` that Millrace uses. The package is optional,
// so its own declarations may be missing.

export type Value = string | number | bigint | ArrayBuffer | null;
export type Parameter = string | Buffer | null;

export interface Field {
  name: string;
  dataType: number;
  columnSize: number;
  decimalDigits: number;
}

export interface Result extends Array<Value[]> {
  count: number;
  columns: Field[];
}

export interface Statement {
  prepare(sql: string): Promise<void>;
  bind(parameters: Parameter[]): Promise<void>;
  execute(): Promise<Result>;
  close(): Promise<void>;
}

export interface RowCursor {
  noData: boolean;
  fetch(): Promise<Result>;
  close(): Promise<void>;
}

type Name = string | null;

export interface OdbcConnection {
  query(sql: string): Promise<Result>;
  query(sql: string, options: { cursor: true; fetchSize: number }): Promise<RowCursor>;
  createStatement(): Promise<Statement>;
  tables(catalog: Name, schema: Name, table: Name, type: Name): Promise<Result>;
  columns(catalog: Name, schema: Name, table: Name, column: Name): Promise<Result>;
  primaryKeys(catalog: Name, schema: Name, table: Name): Promise<Result>;
  beginTransaction(): Promise<void>;
  commit(): Promise<void>;
  rollback(): Promise<void>;
  cancel(): Promise<void>;
  close(): Promise<void>;
}

export interface Driver {
  connect(options: { connectionString: string; loginTimeout: number; fetchArray: true }): Promise<OdbcConnection>;
}

export function loadDriver(): Driver {
  try {
    return createRequire(import.meta.url)('odbc') as Driver;
  } catch (error) {
    throw explainLoadError(error);
  }
}

export function explainLoadError(error: unknown): MillraceError {
  const [cause = ''] = messageOf(error).split('\n');
  let advice = `the package "odbc" is not built for this machine (${cause}); run "npm rebuild odbc"`;
  if (/libodbc/.test(cause)) advice = `unixODBC is not installed (${cause})`;
  if (codeOf(error) === 'MODULE_NOT_FOUND' && cause.includes("'odbc'")) {
    advice =
      'the optional package "odbc" is not installed; install unixODBC, and run "npm install odbc" beside Millrace';
  }
  return new MillraceError('invalid_config', advice);
}
