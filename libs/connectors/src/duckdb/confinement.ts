import { readdir, realpath, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { DuckDBInstance } from '@duckdb/node-api';
import { type FileRoots, isWithin } from '#kits/files/file-roots';
import { DuckDbDialect } from './dialect.js';

interface AllowedPaths {
  folders: string[];
  files: string[];
}

/**
 * The only settings that may still be changed. The rest are locked, since some of them name files.
 */
const OPEN_SETTINGS = ['memory_limit', 'threads', 'TimeZone', 'preserve_insertion_order', 'checkpoint_threshold'];

/**
 * After a slow search a folder is not searched again for a while, so that searching takes a small
 * share of the time.
 */
const SLOW_SEARCH_MS = 20;
const PAUSE_FACTOR = 20;
const plainUntil = new Map<string, number>();

/**
 * Restricts the instance, so that no statement can access a file outside the roots or load an
 * extension.
 */
export async function confine(instance: DuckDBInstance, { roots, closed, scratch }: FileRoots): Promise<void> {
  const allowed: AllowedPaths[] = [];
  for (const root of roots) allowed.push((await narrowed(root, closed)) ?? { folders: [root], files: [] });
  const dialect = new DuckDbDialect();
  const list = (texts: string[]): string => `[${texts.map((text) => dialect.literal(text)).join(', ')}]`;
  const connection = await instance.connect();
  await connection
    .run(
      `SET allowed_directories = ${list([scratch, ...allowed.flatMap(({ folders }) => folders)])};
       SET allowed_paths = ${list(allowed.flatMap(({ files }) => files))};
       SET allowed_configs = ${list(OPEN_SETTINGS)};
       SET enable_external_access = false;
       SET lock_configuration = true`,
    )
    .finally(() => connection.closeSync());
}

/**
 * Lists the entries to allow if a folder cannot be allowed whole, and otherwise returns null.
 * DuckDB cannot exclude a closed part of a folder. A link to another folder is unsafe too: DuckDB
 * checks `link/..` as the folder that holds the link, but opens the parent of the link's target.
 */
async function narrowed(folder: string, closed: string[]): Promise<AllowedPaths | null> {
  if (closed.some((part) => isWithin(part, folder))) return { folders: [], files: [] };
  const start = Date.now();
  if (start < (plainUntil.get(folder) ?? 0)) return null;
  const parts: AllowedPaths[] = [];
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
  if (took > SLOW_SEARCH_MS) plainUntil.set(folder, Date.now() + took * PAUSE_FACTOR);
  return null;
}

async function leadsToFolderElsewhere(link: string): Promise<boolean> {
  try {
    return (await stat(link)).isDirectory() && dirname(await realpath(link)) !== dirname(link);
  } catch {
    return false;
  }
}
