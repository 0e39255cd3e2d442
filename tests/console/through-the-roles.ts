import { expect, onTestFinished } from 'vitest';
import { Cluster } from '../support/cluster.js';
import { DATABASES } from '../support/databases.js';
import { findChromium } from '../support/harness/find-chromium.js';
import { ConsolePage } from './console-page.js';

interface Form {
  /** Of the connector. */
  label: string;
  /** By their labels. */
  fields: Record<string, string>;
  env?: Record<string, string>;
}

/**
 * Starts the three roles, makes the connection `own` in the console's form, and loads its table `t` into PostgreSQL
 * and from there into its table `back`. The table must show the text "first row".
 */
export async function thereAndBackThroughTheRoles({ label, fields, env }: Form) {
  const [cluster, warehouse] = [await Cluster.forTest(env), await DATABASES.postgres()];
  const [{ api, url }] = await cluster.startAll('orchestrator', 'extractor', 'loader');
  const ui = await ConsolePage.open(await findChromium(), url, cluster.token);
  onTestFinished(() => ui.close());
  await ui.page.goto('/');
  await ui.follow('Add a source');
  await ui.follow(new RegExp(`^${label}`));
  for (const [name, text] of Object.entries({ Name: 'own', ...fields })) await ui.field(name).fill(text);
  await ui.press('Test');
  await ui.sees('The connection works');
  await ui.expectAccessible();
  await ui.press('Create connection');
  await ui.openTab('Tables');
  await ui.press('t');
  await ui.sees('first row');
  ui.expectNoFaults();

  await api.ok('PUT', '/connections/warehouse', warehouse.connection);
  const { mappings } = await api.ok('POST', '/generate', { source: 'own', target: 'warehouse', tables: ['t'] });
  const back = { source: { connection: 'warehouse', table: 't' }, target: { connection: 'own', table: 'back' } };
  for (const { name, ...mapping } of [...mappings, { name: 'back', ...back }]) {
    await api.ok('PUT', `/mappings/${name}`, mapping);
    await api.ok('POST', `/mappings/${name}/plan`);
    expect(await api.run(name)).toMatchObject({ status: 'succeeded', error: null });
  }
  return { api, cluster, warehouse };
}
