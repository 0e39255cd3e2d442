import { hash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { stringify } from 'lossless-json';
import { type JsonPage, MillraceError } from '#connector-api';
import { type JsonRecord, RefusedRequest } from '#connector-api/web';
import { buildRequest, type List } from './build-request.js';
import { DistinctRecords } from './distinct-records.js';
import { requireNoPageZero } from './page-zero.js';
import { type PageAddress, Pager } from './paging.js';
import { type Page, readPage } from './read-page.js';
import type { ReplySettings } from './reply-text.js';

/** What the lists of one resource share. */
export interface Reading extends ReplySettings {
  isSample: boolean;
  /** Whether a record that comes twice is recognized, so that pages can be read again. */
  mayRepeat: boolean;
  /** The number of pages that were requested, and the most records that one of them had. */
  pages: number;
  longestPage: number;
}

/** The status with which the first page of a list was refused. */
export class RefusedList extends RefusedRequest {}

interface PageRead extends Pick<Page, 'count' | 'digest'> {
  address: PageAddress;
}

const MOST_PAGES = 100_000;
const MOST_EMPTY_PAGES = 1000;
/** A reply that breaks within this many bytes is requested again. After that, the whole step is repeated. */
const REPEATABLE_BYTES = 2 * 1024 * 1024;
const MOST_RECHECKS = 3;
const PAST_THE_END = [400, 404, 416];

/** Reads all pages of one list. */
export class ListReader {
  private readonly pager: Pager;
  private readonly read: PageRead[] = [];
  private readonly requests = new Set<string>();
  private readonly digests = new Map<string, number>();
  private longest = 0;
  private emptyPages = 0;
  /** Whether a record may have slipped between two pages. */
  private mayHaveShifted = false;
  /** Absent if no page will be read again. */
  private distinct?: DistinctRecords;

  constructor(
    private readonly list: List,
    private readonly reading: Reading,
  ) {
    this.pager = new Pager(list.resource);
    if (!reading.isSample && this.pager.paging.recheck !== false)
      this.distinct = new DistinctRecords(list.resource.key);
  }

  async *pages(): AsyncGenerator<JsonPage> {
    const { pager, reading } = this;
    const { type, start, maxPages } = pager.paging;
    // Once any list has given records, the service is known to count from 1.
    if (type === 'page' && start === undefined && reading.longestPage === 0) {
      await requireNoPageZero(this.list, pager, reading);
    }
    let last: JsonRecord | undefined;
    for (let address: PageAddress | undefined = pager.first(); address;) {
      this.requireNew(address);
      const overlap = { record: address.overlaps ? last : undefined, isFound: false };
      const page: Page | undefined = yield* this.pageAt(address, overlap);
      if (this.read.length > 0 && !overlap.isFound) this.mayHaveShifted = true;
      if (address.overlaps && !overlap.isFound && !reading.mayRepeat && !reading.isSample) throw changed();
      if (!page || this.isLastAgain(page)) {
        this.read.push({ address, count: 0, digest: '' });
        break;
      }
      this.note(address, page);
      // A sample need not reach the end of the list, so the limit ends it without an error.
      if (reading.isSample && this.read.length === maxPages) return;
      this.distinct?.endPage(address.overlaps ? 'overlapping' : 'next');
      last = page.last;
      address = pager.next(page, page.count - Number(overlap.isFound));
      if (!pager.mayUsePositions) this.distinct = undefined;
    }
    if (this.distinct && pager.usesPositions) yield* this.findSlipped(this.distinct);
  }

  /**
   * When a record is removed, the later ones move up, and one may move onto a page that has been read. Reading the
   * pages again from the back cannot miss such a record, and reading them from the front misses none that moves down.
   */
  private async *findSlipped(distinct: DistinctRecords): AsyncGenerator<JsonPage> {
    const earlier = this.read.slice(0, -1);
    const isShort = (earlier.at(-1)?.count ?? 0) < this.fullPage;
    const pages = earlier.slice(0, isShort && this.pager.counts ? -1 : undefined);
    if (!this.mayHaveShifted && distinct.missing() === 0) return;
    for (let passes = 1; ; passes++) {
      const hasChanged = yield* this.readAgain(pages.reverse());
      const missing = distinct.missing();
      if (missing === 0) return;
      if (hasChanged && passes < MOST_RECHECKS) continue;
      throw new MillraceError(
        'conflict',
        `some records came on two pages, and so at least ${missing} on none; ` +
          `have "params" sort the list by a unique field, and check "key". ` +
          'If the service repeats records on purpose, set paging.recheck to false',
      );
    }
  }

  /** Yields the pages whose records have changed, and returns whether there were any. */
  private async *readAgain(pages: PageRead[]): AsyncGenerator<JsonPage, boolean> {
    let hasChanged = false;
    for (const page of pages) {
      const parts: JsonPage[] = [];
      const reading = this.pageAt(page.address, { isFound: false }, true);
      let next = await reading.next();
      for (; !next.done; next = await reading.next()) parts.push(next.value);
      this.distinct?.endPage('again');
      const digest = next.value?.digest ?? '';
      if (digest === page.digest) continue;
      if (!this.reading.mayRepeat) throw changed();
      [page.digest, hasChanged] = [digest, true];
      yield* parts;
    }
    return hasChanged;
  }

  /** Returns undefined if the service refuses the page in a way that shows it to be past the end. */
  private async *pageAt(
    address: PageAddress,
    overlap: { record?: JsonRecord; isFound: boolean },
    mayBeGone = false,
  ): AsyncGenerator<JsonPage, Page | undefined> {
    const { list, reading } = this;
    const reply = await reading.http.stream(buildRequest(list, address), REPEATABLE_BYTES).catch((error: unknown) => {
      if (!(error instanceof RefusedRequest)) throw error;
      const previous = this.read.at(-1);
      if (!previous) throw new RefusedList(error.code, error.message, error.status);
      const mayBePast = mayBeGone || (this.pager.counts && previous.count < this.fullPage);
      if (mayBePast && PAST_THE_END.includes(error.status)) return undefined;
      const remedy = this.pager.counts ? '; if that is past the end, set paging.total or paging.hasMore' : '';
      throw new MillraceError(error.code, error.message + (PAST_THE_END.includes(error.status) ? remedy : '')).at(
        `page ${this.read.length + 1}`,
      );
    });
    if (!reply) return undefined;
    if (reply.status === 204 && this.read.length > 0 && !this.pager.counts) {
      throw new MillraceError('connection_failed', `page ${this.read.length + 1}: the reply is empty`);
    }
    const [number, clock] = [reading.pages++, reading.http.clock];
    const parts = readPage(reply, list.resource, reading);
    try {
      for (;;) {
        const next = await parts.next();
        if (next.done) return next.value;
        const records = next.value;
        this.distinct?.add(records);
        if (overlap.record && records.length > 0) {
          overlap.isFound = isDeepStrictEqual(records[0], overlap.record);
          overlap.record = undefined;
          if (overlap.isFound) records.shift();
        }
        if (records.length > 0 || number === 0) yield { records, number, clock };
      }
    } finally {
      await parts.return(undefined as never);
    }
  }

  /** How many records a page has that is not the last. A service may give fewer than it is asked for. */
  private get fullPage(): number {
    const filled = this.read.length > 2 || (this.read[1]?.count ?? 0) > 0;
    return filled ? this.longest : (this.pager.size ?? this.reading.longestPage);
  }

  /** Some services answer a page number past the end with their last page. */
  private isLastAgain({ digest, count }: Page): boolean {
    const isAgain = this.pager.paging.type === 'page' && digest === this.read.at(-1)?.digest && count < this.longest;
    return isAgain && this.reading.mayRepeat;
  }

  private requireNew({ url, params }: PageAddress): void {
    const { size } = this.requests;
    const { maxPages = MOST_PAGES } = this.pager.paging;
    if (this.requests.add(hash('md5', url?.href ?? stringify(params) ?? '', 'base64')).size === size) {
      throw repeats(`page ${size} leads to a page that has been read`);
    }
    if (size >= maxPages)
      throw new MillraceError('service_error', `the list has more pages than paging.maxPages, ${maxPages}`);
  }

  private note(address: PageAddress, { count, digest }: Page): void {
    const number = this.read.push({ address, count, digest });
    this.longest = Math.max(this.longest, count);
    this.reading.longestPage = Math.max(this.reading.longestPage, count);
    this.emptyPages = count === 0 ? this.emptyPages + 1 : 0;
    if (this.emptyPages > MOST_EMPTY_PAGES) throw repeats(`${MOST_EMPTY_PAGES} empty pages have followed each other`);
    if (count === 0) return;
    const times = (this.digests.get(digest) ?? 0) + 1;
    this.digests.set(digest, times);
    // A list may shift by exactly one page, but hardly twice.
    if (times > (this.reading.mayRepeat ? 2 : 1)) {
      throw repeats(`page ${number} has the records of an earlier one; does the service know its parameters?`);
    }
  }
}

function repeats(how: string): MillraceError {
  return new MillraceError('service_error', `the paging repeats itself: ${how}`);
}

function changed(): MillraceError {
  const remedy = 'give the resource a "key", by which Millrace can mend that';
  return new MillraceError('conflict', `the list changed while its pages were read; ${remedy}`);
}
