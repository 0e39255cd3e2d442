import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { MillraceError } from '#model';
import type { Outlet } from '../stores/outlet.js';
import { isSpent, type Manifest, MANIFEST_FORMAT, NO_MANIFEST } from './manifest.js';

/** Has a folder for each table. */
export const STATE_FOLDER = '_millrace';

const NAME = 'manifest.json';
const MOST_TRIES = 20;
/** A listing is not atomic, so it could miss both a new manifest and the one removed for it. */
const KEPT_MANIFESTS = 3;

/**
 * A table's manifests, in numbered folders of which the highest counts. Only one writer can make each folder, and
 * that is the compare-and-swap.
 */
export class ManifestLog {
  readonly drafts: string;
  private readonly folder: string;
  private readonly local: string;

  constructor(
    private readonly outlet: Outlet,
    table: string,
    scratch: string,
  ) {
    this.folder = `${STATE_FOLDER}/${table}`;
    this.drafts = `${this.folder}/drafts`;
    this.local = join(scratch, NAME);
  }

  async read(): Promise<Manifest> {
    const sequence = await this.latest();
    if (sequence === 0) return NO_MANIFEST;
    const path = `${this.folder}/${sequence}/${NAME}`;
    try {
      await this.outlet.download(path, this.local);
    } catch (error) {
      if ((await this.latest()) === sequence) throw error;
      return this.read();
    }
    const manifest = parseManifest(await readFile(this.local, 'utf8'));
    if (manifest?.format === MANIFEST_FORMAT && manifest.sequence === sequence) return manifest;
    throw new MillraceError('bad_file', `${path} is damaged, or was written by a newer Millrace`);
  }

  /** Whether a crash, or a worker that is still busy, has left something of it undone. */
  async isPending({ publications }: Manifest): Promise<boolean> {
    const last = publications.at(-1);
    return last !== undefined && this.outlet.has(last.draft);
  }

  /** The latest manifest, once all that it has committed to is done. */
  async settle(): Promise<Manifest> {
    const manifest = await this.read();
    if (await this.isPending(manifest)) {
      for (const path of manifest.removals) await this.outlet.remove(path);
      for (const { draft, path } of manifest.publications) await this.outlet.publish(draft, path);
    }
    return manifest;
  }

  /**
   * Publishes what `change` makes of the latest manifest, until it finds nothing left to change and returns null.
   * Only reading back shows who won: a worker that wakes late may get a number that has been swept.
   */
  async update(
    change: (latest: Manifest) => Promise<Partial<Manifest> | null> | Partial<Manifest> | null,
  ): Promise<Manifest> {
    for (let tries = 0; tries < MOST_TRIES; tries++) {
      const latest = await this.settle();
      const changes = await change(latest);
      if (!changes) return latest;
      const next: Manifest = { ...latest, removals: [], publications: [], ...changes, sequence: latest.sequence + 1 };
      await writeFile(this.local, JSON.stringify(next));
      await this.outlet.claim(this.local, `${this.folder}/${next.sequence}`, NAME);
    }
    throw new MillraceError('conflict', `other runs keep changing ${this.folder}`);
  }

  async sweep(): Promise<void> {
    const manifest = await this.settle();
    for (const name of (await this.outlet.list(this.drafts))?.files ?? []) {
      if (isSpent(name, manifest)) await this.outlet.discard(`${this.drafts}/${name}`);
    }
    // Unfinished claims begin with their number too.
    for (const name of (await this.outlet.list(this.folder))?.folders ?? []) {
      if (parseInt(name) <= manifest.sequence - KEPT_MANIFESTS)
        await this.outlet.removeFolder(`${this.folder}/${name}`);
    }
  }

  private async latest(): Promise<number> {
    const names = (await this.outlet.list(this.folder))?.folders ?? [];
    return Math.max(0, ...names.filter((name) => /^\d+$/.test(name)).map(Number));
  }
}

function parseManifest(text: string): Manifest | null {
  try {
    return JSON.parse(text) as Manifest | null;
  } catch {
    return null;
  }
}
