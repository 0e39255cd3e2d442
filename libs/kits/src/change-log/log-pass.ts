import { type FileHandle, open } from 'node:fs/promises';
import { join } from 'node:path';
import { makeScratchFolder, type ScratchFolder } from '#staging';
import type { Touched, TouchedKeys } from './change-log.js';

interface Extent {
  start: number;
  length: number;
}

/**
 * One pass over a log for several tables, whose rows are selected one table after the other. The table that asks first
 * gets its keys as they come. Those of the others wait in a scratch file, so that memory does not grow with the log.
 */
export class LogPass {
  private readonly waiting = new Map<number, Extent[]>();
  private scratch?: { folder: ScratchFolder; file: FileHandle };
  private bytes = 0;
  private hasBegun = false;

  constructor(private readonly touched: () => AsyncIterable<TouchedKeys> | []) {}

  /** Each table's keys must be read to their end before the next table's. */
  async *keysOf(table: number): AsyncGenerator<Touched> {
    if (!this.hasBegun) {
      this.hasBegun = true;
      for await (const next of this.touched()) {
        if (next.table === table) yield next.keys;
        else await this.setAside(next);
      }
    }
    for (const { start, length } of this.waiting.get(table) ?? []) {
      const text = Buffer.allocUnsafe(length);
      await this.scratch?.file.read(text, 0, length, start);
      yield JSON.parse(text.toString()) as Touched;
    }
  }

  async close(): Promise<void> {
    const { scratch } = this;
    this.scratch = undefined;
    await scratch?.file.close();
    await scratch?.folder.remove();
  }

  private async setAside({ table, keys }: TouchedKeys): Promise<void> {
    if (!this.scratch) {
      const folder = await makeScratchFolder();
      this.scratch = { folder, file: await open(join(folder.path, 'keys'), 'a+') };
    }
    const text = Buffer.from(JSON.stringify(keys));
    await this.scratch.file.appendFile(text);
    const extents = this.waiting.get(table) ?? [];
    extents.push({ start: this.bytes, length: text.length });
    this.waiting.set(table, extents);
    this.bytes += text.length;
  }
}
