import { expect } from 'vitest';
import { checkSource } from '#engine';
import type { RowCounts } from '#model';
import type { Route, Settings } from './route.js';

export const CDC = { load: 'cdc' };
export const REALLY_DELETING = { ...CDC, options: { onDelete: 'delete' } };

/** Changes the source, and gives the counts of the next run. */
export async function after(route: Route, sql: string, settings: Settings = CDC): Promise<RowCounts> {
  await route.source.sql(sql);
  return (await route.run(settings)).rows;
}

/** What `millrace validate` says of the mapping. */
export async function validate(route: Route, settings: Settings = CDC): Promise<void> {
  const [mapping, { connections }] = [route.mapping(settings), route];
  await checkSource(mapping, await connections.inspectTarget(mapping), connections);
}

/** Fails unless table `t` of the target is what a plain read of the source makes now. */
export async function expectAsPlainRead(route: Route, columns: string, settings: Settings = {}): Promise<void> {
  await route.run({ ...settings, name: 'plain', target: { table: 'plain' }, once: { recreateTarget: true } });
  const rowsOf = async (table: string): Promise<string[]> =>
    (await route.target.sql(`SELECT ${columns} FROM ${table}`)).map((row) => JSON.stringify(row)).sort();
  const expected = await rowsOf('plain');
  expect(expected).not.toEqual([]);
  expect(await rowsOf('t')).toEqual(expected);
}
