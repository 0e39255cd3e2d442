import { MillraceError } from '#connector-api';
import { entriesIn, scalarText } from './json-paths.js';
import { nextLinkIn } from './pointers.js';
import type { Page } from './read-page.js';

const WITHIN = String.raw`^((_?meta(data)?|page|paging|pagination|page_?info|links|data|hits)\.)*`;
const POINTER_NAME = /(^|\.|_)next|has_?(more|next)|^more$|continuation/i;
/** These name a pointer only if they hold a token, since services also echo an offset or a date under them. */
const TOKEN_NAME = new RegExp(`${WITHIN}(cursor|after|offset)$`, 'i');
const LAST_NAME = new RegExp(`${WITHIN}(is_?last(_?page)?|last|done)$`, 'i');
const PAGES_NAME = new RegExp(`${WITHIN}(total_?pages|(page|pages)_?count|last_?page|pages)$`, 'i');
const TOTAL_NAME = new RegExp(
  String.raw`${WITHIN}(total(_?(count|results|items|entries|size|elements|records)|\.value)?|(@odata\.)?count)$`,
  'i',
);
const TOTAL_HEADERS = ['X-Total-Count', 'X-Total', 'X-WP-Total', 'Content-Range'];
/** A service that gives only so many records of a list has a multiple of this as its limit. */
const ROUND_LIMIT = 1000;

/** A list whose first page has no pointer where one is looked for may be paged in another way, and would be cut short. */
export function requireNoSignOfMore(page: Page): void {
  const { envelope, headers, count } = page;
  const isSign = ([path, value]: [string, unknown]): boolean =>
    (POINTER_NAME.test(path) && isTrue(value)) ||
    (TOKEN_NAME.test(path) && typeof value === 'string' && !/^[\d\s:.TZ+-]*$/.test(value)) ||
    (LAST_NAME.test(path) && value === false) ||
    (PAGES_NAME.test(path) && Number(scalarText(value)) > 1);
  const sign =
    entriesIn(envelope).find(isSign)?.[0] ??
    totalAbove(count, page) ??
    (nextLinkIn(headers.get('link') ?? '') && 'Link');
  if (!sign) return;
  throw new MillraceError(
    'invalid_config',
    `"${sign}" in the reply shows that more pages follow, but "paging" does not lead to them; ` +
      'set it, or use "paging: { type: none }" to read one page only',
  );
}

/** A total may be an estimate or ignore a filter, so it counts against the last page only at a round number. */
export function requireNoLimitReached(last: Page, records: number): void {
  const sign = records > 0 && records % ROUND_LIMIT === 0 && totalAbove(records, last);
  if (!sign) return;
  throw new MillraceError(
    'service_error',
    `the pages end after ${records} records, though "${sign}" in the reply counts more; ` +
      'the service seems to give no more of one list, so divide it among resources with narrower "params"',
  );
}

export function isTrue(value: unknown): boolean {
  return value === true || !['', '0', 'false'].includes(scalarText(value)?.toLowerCase() ?? '');
}

/** Names the field or the header that counts more records than these. */
function totalAbove(records: number, { envelope, headers }: Page): string | undefined {
  return (
    entriesIn(envelope).find(([path, value]) => TOTAL_NAME.test(path) && Number(scalarText(value)) > records)?.[0] ??
    TOTAL_HEADERS.find((name) => Number(headers.get(name)?.replace(/^(?!bytes).*\//, '')) > records)
  );
}
