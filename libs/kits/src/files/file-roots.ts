import { readlinkSync, realpathSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, sep } from 'node:path';
import { codeOf, MillraceError } from '#model';

/** All are real paths. */
export interface FileRoots {
  roots: string[];
  /** Out of reach even inside a root. */
  closed: string[];
  /** Where this process makes the files that it passes to DuckDB. */
  scratch: string;
}

/** For the whole process, as DuckDB's instances are. Only a server sets it. */
let current: FileRoots | undefined;

export function setFileRoots(fileRoots: FileRoots | undefined): void {
  current = fileRoots;
}

export function fileRoots(): FileRoots | undefined {
  return current;
}

export function outsideRoots(what: string): MillraceError {
  const unset = current?.roots.length === 0 ? ', which is not set' : '';
  return new MillraceError('permission_denied', `${what} is outside what MILLRACE_FILE_ROOTS allows${unset}`);
}

/** Gives `path` back, unless it leads out of the roots. It need not exist. */
export function withinRoots(path: string): string {
  if (!current) return path;
  const real = realPathOf(path);
  const holdsIt = (folder: string): boolean => isWithin(folder, real);
  if (!current.roots.some(holdsIt) || current.closed.some(holdsIt)) throw outsideRoots(path);
  return path;
}

export function isWithin(folder: string, path: string): boolean {
  return join(path, sep).startsWith(join(folder, sep));
}

/** Where a file at `path` is, or would be made: a link counts even if its target is not there yet. */
export function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (!['ENOENT', 'ENOTDIR'].includes(codeOf(error)) || dirname(path) === path) throw error;
  }
  // What ".." means after a missing folder depends on who resolves it.
  if (basename(path) === '..') throw outsideRoots(path);
  const parent = realPathOf(dirname(path));
  const place = join(parent, basename(path));
  const target = targetOfLink(place);
  if (target === null) return place;
  return realPathOf(isAbsolute(target) ? target : parent + sep + target);
}

function targetOfLink(path: string): string | null {
  try {
    return readlinkSync(path);
  } catch {
    return null;
  }
}
