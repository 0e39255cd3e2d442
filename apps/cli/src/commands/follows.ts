import type { ServedFollow } from '#model';
import { ApiClient, type ServerOptions } from '../api-client.js';
import type { ReportOptions } from '../output/run-report.js';
import { count, printSuccess, printWarning } from '../output/terminal.js';
import { printTable } from '../output/text-table.js';

type Options = ServerOptions & ReportOptions;

export function pause(name: string, options: Options): Promise<void> {
  return steer(name, 'pause', 'paused; its lag grows until it is resumed', options);
}

export function resume(name: string, options: Options): Promise<void> {
  return steer(name, 'resume', 'resumed', options);
}

/** Shows the named mapping, or all that the server follows. */
export async function showFollows(name: string | undefined, options: Options): Promise<void> {
  const client = await ApiClient.create(options);
  const follows =
    name === undefined
      ? await allFollows(client)
      : [(await client.request<ServedFollow>('GET', `mappings/${encodeURIComponent(name)}/follow`)).body];
  if (options.json) return follows.forEach((follow) => console.log(JSON.stringify(follow)));
  if (follows.length === 0) return console.error('The server follows no mapping. Give one "follow: true".');
  printTable(
    ['mapping', 'state', 'lag', 'log behind', 'tables', 'worker'],
    follows.map(({ mapping, state, lagSeconds, lagBytes, tables, worker }) => [
      mapping,
      state,
      `${lagSeconds.toFixed(1)} s`,
      lagBytes === null ? '' : count(lagBytes, 'byte'),
      count(tables),
      worker ?? '',
    ]),
  );
  for (const { mapping, message } of follows.flatMap(({ errors }) => errors)) printWarning(`${mapping}: ${message}`);
}

async function steer(name: string, verb: 'pause' | 'resume', outcome: string, options: Options): Promise<void> {
  const client = await ApiClient.create(options);
  const { body } = await client.request<ServedFollow>('POST', `mappings/${encodeURIComponent(name)}/${verb}`);
  if (options.json) console.log(JSON.stringify(body));
  else printSuccess(`${name}: ${outcome}`);
}

async function allFollows(client: ApiClient): Promise<ServedFollow[]> {
  const follows: ServedFollow[] = [];
  for (let query = ''; ;) {
    const { body } = await client.request<{ items: ServedFollow[]; next: string | null }>('GET', `follows${query}`);
    follows.push(...body.items);
    if (body.next === null) return follows;
    query = `?after=${encodeURIComponent(body.next)}`;
  }
}
