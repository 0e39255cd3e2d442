import { hasEnded } from '#model';
import { withoutRowValues } from '../api/hide-values.js';
import type { RunDetail } from './run-schemas.js';

// Proxies close a connection that stays silent.
const KEEP_ALIVE_MS = 15_000;

/** Server-sent events: `progress` for each change, then `end`. Each holds the whole run, so none can be missed. */
export async function* eventsOf(snapshots: AsyncIterable<RunDetail>, showsValues: boolean): AsyncGenerator<string> {
  let last = { data: '', at: 0 };
  for await (const run of snapshots) {
    const data = JSON.stringify(showsValues ? run : withoutRowValues(run));
    if (data !== last.data) yield `event: ${hasEnded(run.status) ? 'end' : 'progress'}\ndata: ${data}\n\n`;
    else if (Date.now() - last.at > KEEP_ALIVE_MS) yield ': no change\n\n';
    else continue;
    last = { data, at: Date.now() };
  }
}
