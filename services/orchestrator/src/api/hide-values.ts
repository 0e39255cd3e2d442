import { type ErrorCode, HIDDEN } from '#model';
import type { ApiRequest } from './access.js';
import { isObject } from './settings-diff.js';

const WITHHELD = 'only operators and admins see this text, since it may quote a row';

/** The errors whose messages never hold a value. Databases and services quote rows in any other, and in any form. */
const PLAIN_ERRORS: ErrorCode[] = ['login_refused', 'empty_source', 'cancelled', 'timed_out', 'worker_lost'];

export function maySeeRows({ caller }: ApiRequest): boolean {
  return caller?.role !== 'viewer';
}

export function messageForViewer(code: string, message: string): string {
  return PLAIN_ERRORS.includes(code as ErrorCode) ? message : WITHHELD;
}

/** Returns a copy of a reply without the values of rows. It goes by the fields' names, so that it covers every route. */
export function withoutRowValues(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(withoutRowValues);
  if (!isObject(reply) || reply instanceof Date) return reply;
  return Object.fromEntries(Object.entries(reply).map(([key, value]) => [key, fieldForViewer(key, value, reply)]));
}

function fieldForViewer(key: string, value: unknown, holder: Record<string, unknown>): unknown {
  if (key === 'warnings' && Array.isArray(value)) return value.map(() => WITHHELD);
  if (key === 'range' && isObject(value)) {
    return Object.fromEntries(
      Object.entries(value).map(([end, bound]) => [end, fieldForViewer('watermark', bound, {})]),
    );
  }
  if (typeof value !== 'string') return withoutRowValues(value);
  if (key === 'message' && typeof holder.code === 'string') return messageForViewer(holder.code, value);
  // A watermark is the greatest value of a column, which may as well be a card's number or a date of birth as a counter.
  if (key === 'watermark') return HIDDEN;
  // The label of a partition has its bounds, and a constraint that was not carried is explained by the database.
  if (key === 'label' && typeof holder.index === 'number') return `partition ${holder.index + 1}`;
  return key === 'reason' ? WITHHELD : value;
}
