import fc from 'fast-check';
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createPostgres } from '#testing';
import { sendJoined } from '../joined-statements.js';

test('texts that are sent together get the results that they get one by one', async () => {
  const database = await createPostgres();
  const client = new pg.Client(database.url);
  await client.connect();
  onTestFinished(() => client.end().then(() => database.drop()));
  const send = async (text) => [await client.query({ text, rowMode: 'array' })].flat();
  const statement = fc.oneof(
    fc.nat(3).map((rows) => `SELECT generate_series(1, ${rows})`),
    fc.constantFrom("SELECT ';'", 'SET jit = off', 'SELECT 1 -- a comment\n', 'SELECT'),
  );
  const text = fc
    .tuple(fc.array(statement, { minLength: 1, maxLength: 3 }), fc.constantFrom('', ';', ' -- the end'))
    .map(([statements, end]) => statements.join(';') + end);
  const shown = (results) => results.map(({ command, rows }) => [command, rows]);
  const property = fc.asyncProperty(fc.array(text, { minLength: 1, maxLength: 5 }), async (texts) => {
    const alone = [];
    for (const one of texts) alone.push(shown(await send(one)));
    expect((await sendJoined(texts, send)).map(shown)).toEqual(alone);
  });
  await fc.assert(property, { seed: 18, numRuns: 100 });
});
