import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { connectors } from '#connectors';
import { HIDDEN, hideSecrets, mappingSchema, showPath } from '#model';
import { changedPlaceOf, withStoredSecrets } from './stored-secrets.js';

const ssh = { host: 'bastion', user: 'u', privateKey: 'k' };
const postgres = { type: 'postgres', host: 'db', user: 'u', password: 'p', ssh };
const rest = { type: 'rest', url: 'https://a', auth: { type: 'bearer', token: 't' }, resources: [{ name: 'r' }] };
const odbc = { type: 'odbc', connectionString: 'Address=a', password: 'p' };
const files = { type: 'file', path: 's3://b', accessKeyId: 'a', secretAccessKey: 's' };

test.each([
  [postgres, { description: 'd', tags: ['t'], usage: 'source', maxConnections: 2, workSchema: 'w' }, undefined],
  [postgres, { password: 'new' }, undefined],
  [postgres, { port: 1 }, 'port'],
  [postgres, { user: 'u.other-tenant' }, 'user'],
  [postgres, { tls: { mode: 'disable' } }, 'tls.mode'],
  [postgres, { ssh: { ...ssh, host: 'other' } }, 'ssh.host'],
  [postgres, { ssh: undefined }, 'ssh.host'],
  [postgres, { url: 'postgres://other' }, 'url'],
  [postgres, { type: 'mysql' }, 'type'],
  [odbc, { connectionString: 'Address=b' }, 'connectionString'],
  [files, { delimiter: ';', group: { pattern: '_' } }, undefined],
  [files, { endpoint: 'https://other' }, 'endpoint'],
  [rest, { resources: [{ name: 'other', records: 'data' }], paging: { type: 'page' } }, undefined],
  [rest, { resources: [{ name: 'r', headers: { Host: 'other' } }] }, 'resources[0].headers.Host'],
  [rest, { auth: { ...rest.auth, tokenUrl: 'https://other' } }, 'auth.tokenUrl'],
])('edit %# is known to move the secrets or not', (stored, edit, place) => {
  const edited = { ...stored, ...edit };
  const found = changedPlaceOf(connectors[edited.type], stored, edited);
  expect(found && showPath(found)).toBe(place);
});

describe('the items of a list', () => {
  const masked = (name, secret) => ({ name, mask: { method: 'hmac', secret } });
  const restore = (sent, stored) => withStoredSecrets(mappingSchema, sent, stored);

  test('keep their own secrets when they are moved or removed', () => {
    const columns = ['a', 'b', 'c', 'd'].map((name) => masked(name, `secret of ${name}`));
    fc.assert(
      fc.property(fc.shuffledSubarray(columns), (kept) => {
        expect(restore(hideSecrets(mappingSchema, { columns: kept }), { columns })).toEqual({ columns: kept });
      }),
      { seed: 1 },
    );
  });

  test('keep a secret under a new name, unless it could be either of two', () => {
    const stored = { columns: [masked('a', '1'), masked('b', '2')] };
    const sent = (...names) => ({ columns: names.map((name) => masked(name, HIDDEN)) });
    expect(restore(sent('b', 'x'), stored)).toEqual({ columns: [masked('b', '2'), masked('x', '1')] });
    expect(restore(sent('x'), stored)).toEqual(sent('x'));
  });

  test('get no address once a receiver is removed, since the rest may have been edited', () => {
    const notify = [{ url: 'https://a' }, { url: 'https://b', format: 'slack' }, { url: 'https://c' }];
    for (const left of [{ url: HIDDEN, format: 'slack' }, { url: HIDDEN }]) {
      expect(restore({ notify: [left] }, { notify })).toEqual({ notify: [left] });
    }
    const added = { url: 'https://d' };
    const shown = hideSecrets(mappingSchema, { notify }).notify;
    expect(restore({ notify: [added, ...shown] }, { notify })).toEqual({ notify: [added, ...notify] });
    expect(restore(hideSecrets(mappingSchema, { notify }), { notify })).toEqual({ notify });
  });

  test("get no other receiver's address when they are edited to look like it", () => {
    const stored = { notify: [{ url: 'https://a' }, { url: 'https://b', on: ['succeeded'] }] };
    const urlsAfter = (...events) =>
      restore({ notify: events.map((on) => ({ url: HIDDEN, on: [on] })) }, stored).notify.map(({ url }) => url);
    expect(urlsAfter('succeeded', 'warning')).toEqual([HIDDEN, HIDDEN]);
    expect(urlsAfter('warning', 'failed')).toEqual(['https://a', 'https://b']);
    expect(urlsAfter('succeeded', 'succeeded').sort()).toEqual(['https://a', 'https://b']);
  });
});
