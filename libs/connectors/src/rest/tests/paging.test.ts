import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LocalRest, pageOf, restRoute } from '../../../../../tests/support/web/local-rest.js';
import { nextLinkIn } from '../pointers.js';
import { restTables } from '../rest-tables.js';

const numbered = (count: number) => Array.from({ length: count }, (_, index) => ({ id: index + 1 }));
const INFO = 'data.t.pageInfo';
const KINDS = {
  link: { path: 'link' },
  page: { path: 'page', paging: { type: 'page' } },
  offset: { path: 'offset', paging: { type: 'offset' } },
  next: { records: 'data', paging: { type: 'next' } },
  cursor: { records: 'data', paging: { type: 'cursor' } },
  'the last record': { records: 'data', paging: { type: 'cursor', field: 'id', hasMore: 'has_more' } },
  GraphQL: {
    path: 'graphql',
    body: { query: '{ t { nodes { id } } }', variables: { first: 3 } },
    records: 'data.t.nodes',
    paging: { type: 'cursor', path: `${INFO}.endCursor`, hasMore: `${INFO}.hasNextPage`, param: 'variables.after' },
  },
};

async function idsFrom(service: LocalRest, resource: object): Promise<number[]> {
  const { t } = restTables({ ...service.connection, resources: [{ name: 't', ...resource }] });
  const ids = [];
  for await (const { records } of t.pages({ isSample: false }))
    ids.push(...records.map((one) => Number(one.get('id'))));
  return ids;
}

test.each(Object.entries(KINDS))('paging by %s gives each record once, whatever their number', async (_, resource) => {
  const service = await new LocalRest(() => ({})).start();
  for (const count of [0, 1, 3, 4, 6, 10]) {
    service.answer = (call) => pageOf(numbered(count), call);
    expect(await idsFrom(service, resource)).toEqual(numbered(count).map(({ id }) => id));
  }
});

test.each(['link', 'page', 'offset'])(
  'paging by %s misses no record when others are added or removed',
  async (kind) => {
    const service = await new LocalRest(() => ({})).start();
    const change = fc.record({
      call: fc.nat(5),
      at: fc.nat(12),
      count: fc.integer({ min: 1, max: 4 }),
      adds: fc.boolean(),
    });
    await fc.assert(
      fc.asyncProperty(fc.integer({ min: 4, max: 14 }), change, async (size, { call, at, count, adds }) => {
        const records = numbered(size);
        let calls = 0;
        service.answer = (request) => {
          const added = numbered(adds ? count : 0).map(({ id }) => ({ id: -id }));
          if (calls++ === call) records.splice(at, adds ? 0 : count, ...added);
          return pageOf(records, request);
        };
        const ids = await idsFrom(service, { ...KINDS[kind], key: ['id'] });
        expect(records.filter(({ id }) => id > 0 && !ids.includes(id))).toEqual([]);
      }),
      { seed: 7, numRuns: 60 },
    );
  },
);

test('only numbered pages are read twice, and a list without a key that shifts is read anew', async () => {
  let records = numbered(7);
  const { service, run, rows, errorOf } = await restRoute({}, (call) => pageOf(records, call));
  const requestsBy = async (resource: object) => (await idsFrom(service, resource), service.calls.splice(0).length);
  expect(await requestsBy(KINDS.cursor)).toBe(3);
  expect(await requestsBy(KINDS.offset)).toBe(4);
  expect(await requestsBy(KINDS.link)).toBe(5);
  expect(await requestsBy({ path: 'link', paging: { type: 'link', recheck: false } })).toBe(3);

  service.settings = { resources: [{ name: 't', ...KINDS.page }] };
  service.next(/page=2/, () => records.shift());
  expect(await errorOf()).toMatch(/^conflict .*the list changed while its pages were read; give the resource a "key"/);
  records = numbered(7);
  service.settings = { resources: [{ name: 't', key: ['id'], ...KINDS.page }] };
  service.next(/page=2/, () => records.shift());
  await run();
  expect(await rows()).toBe('1 2 3 4 5 6 7');
});

test.each([
  ['a short name', (offset) => `?p=${offset / 3 + 1}`, ({ query }) => Number(query.get('p') ?? 1) * 3 - 3],
  ['the path', (offset) => `/t/${offset / 3 + 1}`, ({ path }) => Number(path.split('/')[2] ?? 1) * 3 - 3],
  ['a cursor', (offset) => `?cursor=${offset}`, ({ query }) => Number(query.get('cursor'))],
  [
    'Base64',
    (offset) => `?after=${btoa(`arrayconnection:${offset - 1}`)}`,
    ({ query }) => Number(atob(query.get('after') ?? '').split(':')[1] ?? -1) + 1,
  ],
])('a position that hides in %s is recognized, so no record slips away', async (_, linkTo, offsetOf) => {
  const records = numbered(8).map(({ id }) => ({ id: id + 100 }));
  const service = await new LocalRest((call) => {
    const end = offsetOf(call) + 3;
    const body = { data: records.slice(end - 3, end), next: end < records.length ? linkTo(end) : null };
    if (records.length === 8) records.shift();
    return { body };
  }).start();
  expect(await idsFrom(service, { ...KINDS.next, key: ['id'] })).toContain(104);
});

test.each(['link', 'page', 'offset'])(
  'paging by %s fails if tied records are ordered anew for each page',
  async (kind) => {
    const records = numbered(10);
    const service = await new LocalRest((call) => {
      const isFirst = Number(call.query.get('page') ?? 1) <= 1 && !Number(call.query.get('offset'));
      return pageOf(isFirst ? records : records.with(0, { id: 4 }).with(3, { id: 1 }), call);
    }).start();
    for (const key of [['id'], undefined]) {
      await expect(idsFrom(service, { ...KINDS[kind], key })).rejects.toThrow(/at least 1 on none; .* unique field/);
    }
  },
);

test('offsets that count from 1, or records that are dropped from a page, repeat none unnoticed', async () => {
  const records = numbered(20).map(({ id }) => ({ n: id }));
  const service = await new LocalRest(() => ({})).start();
  for (const pageAt of [
    (offset) => records.slice(Math.max(offset - 1, 0)).slice(0, 6),
    (offset) => records.slice(offset, offset + 6).filter(({ n }) => n !== 2),
  ]) {
    service.answer = ({ query }) => ({ body: pageAt(Number(query.get('offset'))) });
    await expect(idsFrom(service, KINDS.offset)).rejects.toThrow(/give the resource a "key"/);
    await idsFrom(service, { ...KINDS.offset, key: ['n'] });
  }
});

test.each([
  [{ headers: { 'content-range': '0-0/5' } }, 'Content-Range'],
  [{ headers: { 'x-wp-total': '5' } }, 'X-WP-Total'],
  [{ more: { page: { totalElements: 5 } } }, 'page.totalElements'],
  [{ more: { total_pages: 2 } }, 'total_pages'],
  [{ more: { isLast: false } }, 'isLast'],
  [{ more: { offset: 'itrAbc/recDef' } }, 'offset'],
])('a first page with %j is not taken for the whole list', async ({ headers, more }, sign) => {
  const service = await new LocalRest(() => ({ headers, body: { data: numbered(1), ...more } })).start();
  await expect(idsFrom(service, { records: 'data' })).rejects.toThrow(`"${sign}" in the reply shows that more`);
  service.answer = () => ({
    body: { data: numbered(1), offset: '0', total_pages: 1, isLast: true, has_more: 'False' },
  });
  expect(await idsFrom(service, { records: 'data' })).toEqual([1]);
});

test('a service that counts pages from 0 never loses its first page', async () => {
  const service = await new LocalRest(() => ({})).start();
  const slice = (count: number, page: number) => ({ body: numbered(count).slice(page * 3, page * 3 + 3) });
  for (const count of [2, 7]) {
    service.answer = ({ query }) => slice(count, Number(query.get('page')));
    await expect(idsFrom(service, KINDS.page)).rejects.toThrow(/page 0 has other records .* set paging.start/);
    expect(await idsFrom(service, { paging: { type: 'page', start: 0 } })).toHaveLength(count);
  }
  for (const zero of [{ status: 404 }, { status: 422 }, { body: [] }, { body: { error: 'no' } }, slice(7, 0)]) {
    service.answer = ({ query }) => (query.get('page') === '0' ? zero : slice(7, Number(query.get('page')) - 1));
    expect(await idsFrom(service, KINDS.page)).toEqual([1, 2, 3, 4, 5, 6, 7]);
  }
});

let made = 0;
test.each([
  [
    'the same link',
    {},
    () => ({ headers: { link: '</t?a>; rel=next' }, body: [{ id: made++ }] }),
    /repeats itself: page 2 leads/,
  ],
  [
    'an ignored parameter',
    { paging: { type: 'page' } },
    () => ({ body: numbered(2) }),
    /has the records of an earlier/,
  ],
  [
    'new cursors to old records',
    { ...KINDS.cursor, key: ['id'] },
    () => ({ body: { data: numbered(1), next_cursor: ++made } }),
    /page 3 has the records/,
  ],
  [
    'no end',
    { records: 'data', paging: { type: 'cursor', maxPages: 5 } },
    () => ({ body: { data: [{ id: ++made }], next_cursor: made } }),
    /paging.maxPages, 5/,
  ],
  [
    'no setting',
    { records: 'data' },
    () => ({ body: { data: numbered(1), meta: { next: 'x' } } }),
    /"meta.next" in the reply shows that more/,
  ],
  ['a wrong path', KINDS.cursor, () => ({ body: { data: numbered(1), total: 9 } }), /"total" in the reply shows/],
  [
    'a promise without a cursor',
    { records: 'data', paging: { type: 'cursor', hasMore: 'm' } },
    () => ({ body: { data: [], m: true } }),
    /but not how to ask/,
  ],
  [
    'fewer than the total',
    { records: 'data', paging: { type: 'page', total: 'n' } },
    ({ query }) => ({ body: { n: 9, data: numbered(query.get('page') === '1' ? 2 : 0) } }),
    /after 2 of the 9/,
  ],
  [
    'a limit on the length of a list',
    { records: 'items', paging: { type: 'page' } },
    ({ query }) => ({ body: { total_count: 4321, items: numbered(query.get('page') === '1' ? 1000 : 0) } }),
    /end after 1000 records, though "total_count"/,
  ],
  [
    'a lost page',
    { paging: { type: 'page', size: 2 } },
    ({ query }) => (query.get('page') === '1' ? { body: numbered(2) } : { status: 404 }),
    /page 2: the service answered 404/,
  ],
])('paging with %s is an error', async (_, resource, answer, message) => {
  await expect(idsFrom(await new LocalRest(answer).start(), resource)).rejects.toThrow(message);
});

test.each([
  ['<a>; rel="prev", <b?x=1,2>; title="a, rel=next"; rel="last NEXT"', 'b?x=1,2'],
  ['<a>;rel=next,<b>;rel=last', 'a'],
  ['<a>; rel="next-archive"', undefined],
])('the next page in the Link header %s is %s', (header, next) => {
  expect(nextLinkIn(header)).toBe(next);
});
