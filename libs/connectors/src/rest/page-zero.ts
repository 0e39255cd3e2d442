import { hash } from 'node:crypto';
import { MillraceError } from '#connector-api';
import { RefusedRequest } from '#connector-api/web';
import { buildRequest, type List } from './build-request.js';
import type { Pager } from './paging.js';
import { readPage } from './read-page.js';
import type { ReplySettings } from './reply-text.js';

const REMEDY = 'set paging.start to the number of the first page, 0 or 1';

/**
 * Fails if the service may count pages from 0, since a read from page 1 would then miss the first records. One that
 * counts from 1 refuses page 0, or answers with no records or with those of page 1.
 */
export async function requireNoPageZero(list: List, pager: Pager, reading: ReplySettings): Promise<void> {
  const recordsOn = async (page: number): Promise<Set<string>> => {
    const hashes = new Set<string>();
    try {
      const reply = await reading.http.stream(buildRequest(list, pager.addressWith(page)), 0);
      for await (const records of readPage(reply, list.resource, reading)) {
        for (const record of records) hashes.add(hash('md5', JSON.stringify([...record]), 'base64'));
      }
    } catch (error) {
      const { code, message } = MillraceError.from(error);
      // A refusal that has another cause than the page's number comes again when the list is read.
      const isRefusal = error instanceof RefusedRequest ? error.status < 500 : code === 'service_error';
      if (code === 'connection_failed' || !isRefusal) {
        throw new MillraceError(code, `page ${page}: ${message}; if only that page fails, ${REMEDY}`);
      }
    }
    return hashes;
  };
  const zero = await recordsOn(0);
  if (zero.size === 0 || [...(await recordsOn(1))].some((record) => zero.has(record))) return;
  throw new MillraceError('invalid_config', `page 0 has other records than page 1; ${REMEDY}`);
}
