import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { loadProject } from '#project';
import { tempFolder } from '#testing';
import { runsOf } from '../../../../../tests/copy/copying.js';
import { checkoutPath } from '../../../../../tests/support/harness/checkout-path.js';
import { LocalRest } from '../../../../../tests/support/web/local-rest.js';
import type { Answer, Call } from '../../../../../tests/support/web/local-service.js';

const many = (count: number, make: (n: number) => object) => Array.from({ length: count }, (_, at) => make(at + 1));

/** Runs an example twice against a stand-in. Gives the rows that each table gained, and the last requests. */
async function runTwice(name: string, answer: (call: Call) => Answer, between: () => void) {
  const service = await new LocalRest((call) =>
    call.headers.authorization === 'Bearer good' ? answer(call) : { status: 401 },
  ).start();
  for (const variable of ['GITHUB_TOKEN', 'STRIPE_KEY', 'SLACK_TOKEN']) vi.stubEnv(variable, 'good');
  vi.stubEnv('GITHUB_REPOSITORY', 'acme/shop');
  const file = join(await tempFolder(), 'millrace.yaml');
  const text = await readFile(checkoutPath(`examples/rest/${name}.yaml`), 'utf8');
  await writeFile(file, text.replace(/https:\/\/[^/]+/, service.url).replace(/requestsPerSecond: .*/, ''));
  const gained = async () => {
    const runs = await runsOf(await loadProject(file));
    const lines = runs.map(
      ({ mapping, rows, error }) => error?.message ?? `${mapping.split('.').at(-1)} ${rows.inserted}`,
    );
    return lines.filter((line) => !line.endsWith(' 0')).sort();
  };
  const first = await gained();
  between();
  service.calls.length = 0;
  return { first, second: await gained(), service };
}

test('GitHub: links with cursors and with numbers, since, and the reviews of each pull request', async () => {
  const issues = many(150, (id) => ({ id, updated_at: `2024-0${id === 150 ? 5 : 4}-01T12:00:00Z`, user: { id: 1 } }));
  const lists = {
    issues,
    'issues/comments': issues.slice(0, 101),
    pulls: many(2, (id) => ({ id, number: id + 10 })),
    'pulls/11/reviews': many(3, (id) => ({ id })),
    'pulls/12/reviews': [],
  };
  const { first, second, service } = await runTwice(
    'github',
    ({ path, query, headers }) => {
      if (!headers['user-agent']) return { status: 403 };
      // Links name the repository by its id. Those of issues have a cursor, without which late pages are refused.
      const name = path.replace(/^\/(repos\/acme\/shop|repositories\/7)\//, '');
      const all = lists[name].filter((one) => !(one.updated_at < query.get('since')));
      const [page, size] = [Number(query.get('page') ?? 1), Math.min(Number(query.get('per_page') ?? 30), 100)];
      if (name === 'issues' && page > 1 && !query.has('after')) return { status: 422 };
      const after = all.findIndex(({ id }) => btoa(id) === query.get('after'));
      const rest = all.slice(after >= 0 ? after + 1 : (page - 1) * size);
      const next = new URLSearchParams({ ...Object.fromEntries(query), page: page + 1 });
      if (name === 'issues') next.set('after', btoa(rest[size - 1]?.id));
      const link = `<http://${headers.host}/repositories/7/${name}?${next}>; rel="next"`;
      return { headers: rest.length > size ? { link } : {}, body: rest.slice(0, size) };
    },
    () => issues.unshift({ id: 151, updated_at: '2024-05-02T00:00:00Z' }),
  );
  expect([first, second]).toEqual([['comments 101', 'issues 150', 'pulls 2', 'reviews 3'], ['issues 1']]);
  expect(service.callsTo(/issues\?state=all&since=2024-05-01T10/)).toHaveLength(1);
});

test('Stripe: starting_after, has_more, and events by their Unix time', async () => {
  const events = many(120, (n) => ({
    id: `evt_${n}`,
    created: 1714564800 - n * 3600,
    data: { object: { amount: n } },
    pending_webhooks: 1,
  }));
  const lists = {
    events,
    customers: many(101, (n) => ({ id: `cus_${n}` })),
    subscriptions: many(2, (n) => ({ id: `sub_${n}` })),
    subscription_items: many(2, (n) => ({ id: `si_${n}`, subscription: `sub_${n}` })),
  };
  const { first, second, service } = await runTwice(
    'stripe',
    ({ path, query }) => {
      if (path.endsWith('_items') && !query.has('subscription')) return { status: 400 };
      const all = lists[path.replace('/v1/', '')].filter(
        ({ created, subscription = null }) =>
          !(created < query.get('created[gte]')) && subscription === query.get('subscription'),
      );
      const rest = all.slice(all.findIndex(({ id }) => id === query.get('starting_after')) + 1);
      const limit = Number(query.get('limit') ?? 10);
      return { body: { object: 'list', url: path, has_more: rest.length > limit, data: rest.slice(0, limit) } };
    },
    () => {
      events[0].pending_webhooks = 0;
      events.unshift({ id: 'evt_0', created: events[0].created });
    },
  );
  expect([first, second]).toEqual([
    ['customers 101', 'events 120', 'subscription_items 2', 'subscriptions 2'],
    ['events 1'],
  ]);
  expect(service.callsTo(/events/)).toHaveLength(1);
});

test('Slack: cursors, and the messages of each channel by their timestamps', async () => {
  let isFirstRequest = true;
  const messages = many(201, (n) => ({ ts: `${1714564800 - n * 86_400}.000200`, text: String(n) }));
  const lists = {
    'users.list': ['members', [{ id: 'U1', profile: { real_name: 'Ann' } }]],
    'users.conversations': ['channels', [{ id: 'C1' }, { id: 'C2' }]],
    'conversations.history': ['messages', messages],
  };
  const { first, second, service } = await runTwice(
    'slack',
    ({ path, query }) => {
      const [field, list] = lists[path.replace('/api/', '')];
      if (field === 'messages' && !query.has('channel')) return { body: { ok: false, error: 'channel_not_found' } };
      if (isFirstRequest) return ((isFirstRequest = false), { status: 429, headers: { 'retry-after': '0' } });
      const all = list.filter(({ ts }) => !(Number(ts) <= Number(query.get('oldest'))));
      const start = Number(atob(query.get('cursor') ?? ''));
      // Slack may give fewer than it is asked for, and only 15 to some apps.
      const end = start + Math.min(Number(query.get('limit') ?? 100), 15);
      const response_metadata = { next_cursor: end < all.length ? btoa(String(end)) : '' };
      return { body: { ok: true, [field]: all.slice(start, end), response_metadata } };
    },
    () => messages.unshift({ ts: messages[0].ts.replace('.0002', '.0003'), text: 'new' }),
  );
  expect([first, second]).toEqual([['channels 2', 'messages 402', 'users 1'], ['messages 2']]);
  expect(service.callsTo(/history.*oldest=\d+/)).toHaveLength(2);
});
