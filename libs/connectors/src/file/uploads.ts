import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import pLimit from 'p-limit';
import type { FileDestination } from '#kits/files/stores/file-destination';
import { openDestination } from '#kits/files/stores/open-destination';
import { openStore } from '#kits/files/stores/open-store';
import { MillraceError, suffixOf, type Upload, type UploadRole } from '#model';
import { makeScratchFolder } from '#staging';
import type { FileConfig } from './settings.js';
import { dataFileName, FORMATS, isHidden } from './tables/file-kinds.js';
import { FileTables } from './tables/file-tables.js';
import { matchEnds } from './tables/name-pattern.js';

/** No place can publish a file only if its name is free, so uploads take turns at looking and publishing. */
const inTurn = pLimit(1);

export async function receiveFile(
  config: FileConfig,
  { name, content, replace }: Upload,
  signal: AbortSignal,
): ReturnType<UploadRole['receive']> {
  requireDataFile(name, config);
  if ((await using(config, (place) => isTaken(place, name, config))) && !replace) return 'exists';
  const scratch = await makeScratchFolder();
  try {
    // The place is opened again afterwards, since a server may close a session that idles during a slow upload.
    const local = join(scratch.path, 'upload');
    await pipeline(content, createWriteStream(local), { signal });
    return await using(config, async (place) => {
      const draft = `_millrace_upload_${randomUUID()}`;
      try {
        await place.draft(local, draft, name);
        return await inTurn(async () => {
          const exists = await isTaken(place, name, config);
          if (exists && !replace) return 'exists';
          await place.publish(draft, name);
          return exists ? 'replaced' : 'created';
        });
      } finally {
        await place.discard(draft);
      }
    });
  } finally {
    await scratch.remove();
  }
}

export async function tablesOfFile(config: FileConfig, name: string, signal: AbortSignal): Promise<string[]> {
  const stem = requireDataFile(name, config);
  const store = await openStore(config, signal);
  try {
    const tables = new FileTables(store, config, posix.basename(config.path));
    const own = (await tables.grouping()).find(({ path }) => path === name);
    if (!own) throw new MillraceError('not_found', `there is no file "${name}"`);
    if (config.group) return own.table === null ? [] : [own.table];
    const inner: string[] = [];
    for (const table of (await tables.survey()).names.filter((one) => one.startsWith(`${stem}.`))) {
      if ((await tables.find(table, true)).files.some(({ path }) => path === name)) inner.push(table);
    }
    // The whole name stays this file's, whatever else is put beside it.
    return inner.length > 0 ? inner : [name];
  } finally {
    await store.close();
  }
}

async function using<T>(config: FileConfig, use: (place: FileDestination) => Promise<T>): Promise<T> {
  const place = await openDestination(config);
  return use(place).finally(() => place.close());
}

/** Refuses a file that the connection would not read, and so anything but data. Returns its name without extensions. */
function requireDataFile(name: string, config: FileConfig): string {
  const refusal = (cause: string): MillraceError => new MillraceError('invalid_config', `"${name}" ${cause}`);
  if (isHidden(name)) throw refusal('is a name that is ignored, as those that begin with a dot are; rename the file');
  const file = dataFileName(name, config);
  if (!file) {
    const isNarrow = config.format !== undefined || config.extension !== undefined;
    const endings = isNarrow ? suffixOf(config) : `one of ${Object.keys(FORMATS).join(', ')}, or in gz, zst or zip`;
    throw refusal(`is not a data file that this connection reads; its name must end in ${endings}`);
  }
  if (config.group && !matchEnds(config.group.pattern, [file.stem])[0]) {
    throw refusal("does not match the connection's group.pattern, and so would be in no table");
  }
  return file.stem;
}

/** Whether there is a file of this name. Fails if the new file would give the name of a table another meaning. */
async function isTaken(place: FileDestination, name: string, config: FileConfig): Promise<boolean> {
  const { files = [], folders = [] } = (await place.list('')) ?? {};
  if (files.includes(name)) return true;
  // Some file systems ignore letter case and the composition of accents.
  const folded = (text: string | undefined): string | undefined => text?.normalize().toLowerCase();
  const stem = folded(dataFileName(name, config)?.stem);
  const rival =
    files.find((file) => folded(dataFileName(file, config)?.stem) === stem) ??
    folders.find((folder) => [stem, folded(name)].includes(folded(folder)));
  if (rival === undefined) return false;
  throw new MillraceError('invalid_config', `"${name}" would be the same table as "${rival}"; give it another name`);
}
