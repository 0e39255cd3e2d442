import { parse } from 'lossless-json';
import { MillraceError } from '#connector-api';
import { textOf } from '#connector-api/web';
import { fieldAt, scalarText, valueAt } from './json-paths.js';
import { isNamedAsPosition, nextLinkIn, numbersIn, partsOf, type PointerPart } from './pointers.js';
import type { Page } from './read-page.js';
import type { Paging, Resource } from './settings.js';
import { isTrue, requireNoLimitReached, requireNoSignOfMore } from './signs-of-more.js';

/** How one page is asked for: by an address that a reply gave, or by parameters. */
export interface PageAddress {
  url?: URL;
  params?: Record<string, unknown>;
  /** Set if the page begins with the last record of the one before, unless the list has shifted. */
  overlaps?: boolean;
}

const OFFSET_PAGE_SIZE = 100;

/** Works out the pages of one list. */
export class Pager {
  readonly paging: Paging;
  /** How many records a page is asked to have. */
  readonly size?: number;
  private readonly sizeParams: Record<string, unknown>;
  /** The offset or the page number of the latest page. */
  private position: number;
  private pages = 0;
  private records = 0;
  /** What the pointers have shown so far. Where ids have no gaps, the last record's id counts up as an offset does. */
  private readonly pointers = { areNamedAsPositions: false, countUp: true, areFields: true };

  constructor({ paging, single, params = {} }: Resource) {
    this.paging = paging ?? { type: single ? 'none' : 'link' };
    const { type, start, size, sizeParam = type === 'link' || type === 'page' ? 'per_page' : 'limit' } = this.paging;
    this.size = size ?? (Number(params[sizeParam]) || (type === 'offset' ? OFFSET_PAGE_SIZE : undefined));
    this.sizeParams = size === undefined && (sizeParam in params || !this.size) ? {} : { [sizeParam]: this.size };
    this.position = start ?? (type === 'page' ? 1 : 0);
  }

  /** Whether only an empty page, and no pointer in a reply, shows the end. */
  get counts(): boolean {
    return this.paging.type === 'offset' || this.paging.type === 'page';
  }

  /** Whether a page is named by its position, which means other records once one before it is added or removed. */
  get usesPositions(): boolean {
    const { areNamedAsPositions, countUp, areFields } = this.pointers;
    return this.counts || areNamedAsPositions || (countUp && !areFields);
  }

  /** Whether later pages can still show that. */
  get mayUsePositions(): boolean {
    return this.usesPositions || this.pointers.countUp;
  }

  first(): PageAddress {
    return this.counts ? this.addressWith(this.position) : { params: this.sizeParams };
  }

  /** `fresh` is the number of the page's records without an overlap. Returns undefined after the last page. */
  next(page: Page, fresh: number): PageAddress | undefined {
    const { type, hasMore } = this.paging;
    this.pages++;
    this.records += fresh;
    if (type === 'none' || page.status === 204) return undefined;
    const says = hasMore === undefined ? undefined : required(page, 'hasMore', hasMore);
    const hasEnded = says !== undefined && !isTrue(says);
    const next = hasEnded ? undefined : this.counts ? this.counted(page, fresh) : this.pointedTo(page);
    if (!next && says !== undefined && !hasEnded) {
      throw new MillraceError('service_error', `a reply says that more pages follow, but not how to ask for the next`);
    }
    if (!next) requireNoLimitReached(page, this.records);
    return next;
  }

  private counted(page: Page, fresh: number): PageAddress | undefined {
    const { type, total, start = 0, recheck = true } = this.paging;
    const reached = type === 'offset' ? this.position - start + page.count : this.records;
    const all = total === undefined ? NaN : Number(scalarText(required(page, 'total', total)));
    if (reached >= all) return undefined;
    if (fresh === 0 && reached < all) {
      throw new MillraceError(
        'conflict',
        `the pages end after ${reached} of the ${all} records that the service counts`,
      );
    }
    // A short page is not taken for the last, since services cap the size and drop records from a page.
    if (fresh === 0) return undefined;
    if (type === 'page') return this.addressWith(++this.position);
    const overlaps = recheck && page.count > 1;
    return { ...this.addressWith((this.position += page.count - Number(overlaps))), overlaps };
  }

  private pointedTo(page: Page): PageAddress | undefined {
    const pointer = this.pointerIn(page);
    if (pointer === undefined && this.pages === 1 && page.count > 0) requireNoSignOfMore(page);
    if (pointer === undefined || pointer === null || pointer === '' || pointer === false) return undefined;
    const text = scalarText(pointer);
    if (this.paging.type === 'cursor' && text !== undefined) {
      this.notePointer([[this.paging.param ?? 'cursor', text]], page);
      return this.addressWith(pointer);
    }
    const url = typeof pointer === 'string' ? URL.parse(pointer, page.url.href) : null;
    if (!url) throw new MillraceError('service_error', `what "paging" finds in a reply is no address or cursor`);
    const before = new Set(partsOf(page.url).map(String));
    this.notePointer(
      partsOf(url).filter((part) => !before.has(String(part))),
      page,
    );
    return { url, params: this.sizeParams };
  }

  private notePointer(parts: PointerPart[], { last }: Page): void {
    const { pointers, pages, records } = this;
    const positions = [pages, pages + 1, records - 1, records, records + 1];
    const counting = parts.flatMap(numbersIn).filter((number) => positions.includes(number));
    const fields = [...(last?.values() ?? [])].map(textOf);
    pointers.areNamedAsPositions ||= parts.some(isNamedAsPosition);
    pointers.countUp &&= counting.length > 0;
    pointers.areFields &&= counting.every((number) => fields.includes(String(number)));
  }

  private pointerIn({ headers, envelope, last }: Page): unknown {
    const { type, header, field, path = type === 'next' ? 'next' : 'next_cursor' } = this.paging;
    if (type === 'link') return nextLinkIn(headers.get('link') ?? '');
    if (header !== undefined) return headers.get(header) ?? undefined;
    if (field === undefined) return valueAt(envelope, path);
    const json = last && fieldAt(last, field);
    if (last && (json ?? 'null') === 'null') {
      throw new MillraceError('service_error', `the last record of a page has no "${field}" to serve as the cursor`);
    }
    return json ? parse(json) : null;
  }

  addressWith(value: unknown): PageAddress {
    const { type, param = type } = this.paging;
    return { params: { ...this.sizeParams, [param]: value } };
  }
}

function required({ envelope }: Page, setting: string, path: string): unknown {
  const value = valueAt(envelope, path);
  if (value !== undefined) return value;
  throw new MillraceError('service_error', `a reply has nothing at "${path}", which paging.${setting} names`);
}
