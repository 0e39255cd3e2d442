import pg from 'pg';
import { type ErrorCode, MillraceError } from '#model';
import { explainPostgresError } from '../postgres/errors.js';

/**
 * Redshift reports most of its own errors with the SQLSTATE of an internal error, so they are
 * classified by message.
 */
const CODES_BY_MESSAGE: [RegExp, ErrorCode][] = [
  [/^1023\b|Serializable isolation violation|conflict with concurrent transaction/i, 'conflict'],
  [/dropped by (a )?concurrent transaction|could not open relation with OID/i, 'conflict'],
  [/^relation .* already exists/i, 'conflict'],
  [/stl_load_errors|sys_load_error_detail|Value too long|Invalid digit|Overflow|Cannot insert a NULL/i, 'bad_value'],
  [
    /S3ServiceException.*(Access ?Denied|Forbidden)|not authorized to assume|Cannot find default IAM role/is,
    'permission_denied',
  ],
  [/S3CurlException|S3ServiceException.*Status 50\d/s, 'connection_failed'],
  [/^Disk Full/i, 'disk_full'],
];

export function explainRedshiftError(error: unknown): MillraceError {
  const explained = explainPostgresError(error);
  if (!(error instanceof pg.DatabaseError) || explained.code !== 'database_error') return explained;
  const [, code = explained.code] = CODES_BY_MESSAGE.find(([words]) => words.test(explained.message)) ?? [];
  return new MillraceError(code, explained.message);
}
