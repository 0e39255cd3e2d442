import { readdir, realpath, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { DuckDBInstance } from '@duckdb/node-api';
import { type FileRoots, isWithin } from '#kits/files/file-roots';
import { DuckDbDialect } from './dialect.js';

interface Reach {
  folders: string[];
  files: string[];
}

/** Others are locked, since some of them name files. */
const OPEN_SETTINGS = ['memory_limit', 'threads', 'TimeZone', 'preserve_insertion_order', 'checkpoint_threshold'];

/** A large tree is not searched again at once, so that searching takes a small share of the time. */
const SLOW_SEARCH_MS = 20;
const REST_PER_SEARCH = 20;
const plainUntil = new Map<string, number>();

/** From here on, no statement on the instance reaches a file outside the roots, or loads an extension. */
export async function confine(instance: DuckDBInstance, { roots, closed, scratch }: FileRoots): Promise<void> {
  const reaches: Reach[] = [];
  for (const root of roots) reaches.push((await narrowed(root, closed)) ?? { folders: [root], files: [] });
  const dialect = new DuckDbDialect();
  const list = (texts: string[]): string => `[${texts.map((text) => dialect.literal(text)).join(', ')}]`;
  const connection = await instance.connect();
  await connection
    .run(
      `SET allowed_directories = ${list([scratch, ...reaches.flatMap(({ folders }) => folders)])};
       SET allowed_paths = ${list(reaches.flatMap(({ files }) => files))};
       SET allowed_configs = ${list(OPEN_SETTINGS)};
       SET enable_external_access = false;
       SET lock_configuration = true`,
    )
    .finally(() => connection.closeSync());
}

/**
 * DuckDB takes `link/..` for the folder that holds the link when it checks a path, and then opens the parent of the
 * link's target. Nor can it leave out part of a folder. So a folder with such a link or a closed part is allowed
 * entry by entry. Null if it can be allowed whole.
 */
async function narrowed(folder: string, closed: string[]): Promise<Reach | null> {
  if (closed.some((part) => isWithin(part, folder))) return { folders: [], files: [] };
  const start = Date.now();
  if (start < (plainUntil.get(folder) ?? 0)) return null;
  const parts: Reach[] = [];
  let plain = true;
  for (const entry of await readdir(folder, { withFileTypes: true }).catch(() => [])) {
    const path = join(folder, entry.name);
    if (entry.isSymbolicLink()) {
      if (await leadsToFolderElsewhere(path)) plain = false;
    } else if (entry.isDirectory()) {
      const inner = await narrowed(path, closed);
      if (inner) plain = false;
      parts.push(inner ?? { folders: [path], files: [] });
    } else parts.push({ folders: [], files: [path] });
  }
  if (!plain) return { folders: parts.flatMap(({ folders }) => folders), files: parts.flatMap(({ files }) => files) };
  const took = Date.now() - start;
  if (took > SLOW_SEARCH_MS) plainUntil.set(folder, Date.now() + took * REST_PER_SEARCH);
  return null;
}

async function leadsToFolderElsewhere(link: string): Promise<boolean> {
  try {
    return (await stat(link)).isDirectory() && dirname(await realpath(link)) !== dirname(link);
  } catch {
    return false;
  }
}
