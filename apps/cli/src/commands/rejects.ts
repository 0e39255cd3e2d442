import { open } from 'node:fs/promises';
import { readRejects, REJECT_FIELDS, type RejectedRow } from '#engine';
import { messageOf, MillraceError, spreadsheetLine } from '#model';
import { connectionsOf, loadProject, selectMapping } from '#project';
import type { ReportOptions } from '../output/run-report.js';
import { count, plain, printSuccess } from '../output/terminal.js';

const ROWS_SHOWN = 20;

type Read = (limit: number | undefined, consume: (rows: RejectedRow[]) => Promise<void>) => Promise<void>;

export async function rejects(
  file: string,
  name: string,
  { json, out, limit }: ReportOptions & { out?: string; limit?: number },
): Promise<void> {
  const project = await loadProject(file);
  const mapping = await selectMapping(project, name);
  const read: Read = (most, consume) => readRejects(mapping, connectionsOf(project), most, consume);
  if (out !== undefined) await writeCsv(read, out, limit);
  else if (json) await read(limit, (rows) => print(rows.map((row) => `${JSON.stringify(row)}\n`)));
  else await show(read, name, limit ?? ROWS_SHOWN);
}

async function show(read: Read, name: string, limit: number): Promise<void> {
  let found = 0;
  await read(limit + 1, (rows) => {
    const shown = rows.slice(0, limit - found);
    found += rows.length;
    return print(shown.map(describe));
  });
  if (found === 0) console.error(`${plain(name)} has no rejected rows`);
  if (found > limit) console.error('there are more: raise --limit, or write them all with --out');
}

function describe(row: RejectedRow): string {
  const column = row.column_name === null ? '' : ` in ${row.column_name}`;
  return plain(`${row.rejected_at}  ${row.kind}${column}: ${row.reason}\n  ${row.row_values}\n`);
}

async function writeCsv(read: Read, path: string, limit?: number): Promise<void> {
  const file = await open(path, 'w').catch((error: unknown) => {
    throw new MillraceError('invalid_config', `cannot write ${path}: ${messageOf(error)}`);
  });
  let written = 0;
  try {
    await file.appendFile(`${REJECT_FIELDS.join(',')}\n`);
    await read(limit, (rows) => {
      written += rows.length;
      return file.appendFile(rows.map((row) => spreadsheetLine(REJECT_FIELDS.map((field) => row[field]))).join(''));
    });
  } finally {
    await file.close();
  }
  printSuccess(`${count(written, 'rejected row')} written to ${path}`);
}

/** Writes to standard output and waits until the write is done, so that a slow reader does not make memory grow. */
function print(lines: string[]): Promise<void> {
  return new Promise((resolve) => process.stdout.write(lines.join(''), () => resolve()));
}
