import { afterAll, beforeAll, expect, test } from 'vitest';
import { createPostgres } from '#testing';
import { ApiTokens } from './api-tokens.js';
import { AuditLog } from './audit-log.js';
import { Database } from './database.js';
import { AddRenamesAndExpiry } from './migrations/add-renames-and-expiry.js';
import { Schedules } from './schedules.js';

let server: Awaited<ReturnType<typeof createPostgres>>;
let first: Database;
let second: Database;

beforeAll(async () => {
  server = await createPostgres();
  [first, second] = [0, 1].map(() => new Database({ url: server.url, setting: 'URL' }));
  await Promise.all([first.open(), second.open()]);
});

afterAll(async () => {
  await Promise.all([first.close(), second.close()]);
  await server.drop();
});

test('a frozen process loses its lock, and those who wait for it leave sessions for reads', async () => {
  let thaw;
  let frozen;
  await new Promise((hasLock) => {
    frozen = first.exclusively('admission', () => new Promise((resolve) => hasLock((thaw = resolve))));
  });
  let turns = 0;
  const waiting = Array.from({ length: 30 }, () => second.exclusively('admission', async () => ++turns));
  await new Promise(setImmediate);

  await second.query('SELECT 1');
  expect(turns).toBeLessThan(15);

  expect(await Promise.all(waiting)).toHaveLength(30);
  thaw();
  await expect(frozen).rejects.toMatchObject({ code: 'connection_failed' });
  expect(await first.exclusively('admission', async () => 'again')).toBe('again');
});

test('an upgrade discards the plans that an earlier release stored, and keeps their runs', async () => {
  await server.query(`
    DELETE FROM _millrace_service_migrations WHERE name LIKE 'ClearPlans%';
    INSERT INTO _millrace_service_runs (id, mapping, status, sealed_spec, plan, plan_id, resumable, sweep_at)
    VALUES (gen_random_uuid(), 'orders', 'failed', '', '{}', 'old', true, now())`);

  const upgraded = new Database({ url: server.url, setting: 'URL' });
  await upgraded.open().finally(() => upgraded.close());

  expect(await first.query('SELECT status, plan, plan_id, resumable, sweep_at FROM _millrace_service_runs')).toEqual([
    { status: 'failed', plan: null, plan_id: null, resumable: false, sweep_at: null },
  ]);
});

test('an upgrade keeps tokens working for ever, and schedules and the audit log as they were', async () => {
  const tokens = new ApiTokens(first);
  const { token } = await tokens.create({ name: 'old', role: 'admin' });
  await first.transaction(({ queryRunner }) => new AddRenamesAndExpiry().down(queryRunner));
  await server.query(`
    DELETE FROM _millrace_service_migrations WHERE name LIKE 'AddRenamesAndExpiry%';
    INSERT INTO _millrace_service_schedules VALUES ('nightly', 'workflow', '@daily', 'UTC', now());
    INSERT INTO _millrace_service_audit (actor, address, method, path) VALUES ('old', '', 'PUT', '/a')`);

  const upgraded = new Database({ url: server.url, setting: 'URL' });
  await upgraded.open().finally(() => upgraded.close());

  expect(await tokens.callerOf(token)).toEqual({ name: 'old', role: 'admin' });
  expect(await new Schedules(first).due()).toMatchObject([{ name: 'nightly', paused: false }]);
  expect((await new AuditLog(first).page({ limit: 9 })).items).toMatchObject([{ path: '/a', summary: null }]);
});
