import { expect, test } from 'vitest';
import { Route } from '../support/route.js';

test.each(['postgres', 'mysql', 'duckdb'])(
  'under rejects.max: 0 the error from %s shows the first rows, masked',
  async (to) => {
    const route = await Route.between('postgres', to);
    await route.source.sql(`CREATE TABLE t (card text, amount int, id int PRIMARY KEY);
    INSERT INTO t SELECT 'card-' || n, 2 - n, n FROM generate_series(1, 6) n`);
    const { error } = await route.attempt({
      load: 'upsert',
      columns: [{ name: 'card', mask: { method: 'redact' } }],
      rejects: { max: 0, checks: [{ name: 'positive', condition: 'amount > 0' }] },
    });
    expect(error?.message).toContain('rejected rows: 5');
    expect(
      error?.message.match(/check "positive" failed \(id = "\d", card = "[^"]+", amount = "-?\d"\)/g),
    ).toHaveLength(3);
    expect(error?.message).not.toContain('card-');
  },
);
