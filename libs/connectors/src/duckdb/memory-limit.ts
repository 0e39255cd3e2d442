import { totalmem } from 'node:os';

const FIRST_LIMIT_MIB = 128;

/**
 * The raised limit of each database. It lasts as long as the process, so a retried step starts with
 * more memory.
 */
const raisedLimits = new Map<string, number>();

/**
 * DuckDB fills all the memory it may use, and spills most work that does not fit. So unless the
 * user sets a limit, it starts small and is raised only when a statement runs out, up to half of
 * the machine's memory.
 */
export class MemoryLimit {
  private readonly mib: number;

  constructor(
    private readonly database: string,
    private readonly configured?: string,
  ) {
    this.mib = raisedLimits.get(database) ?? FIRST_LIMIT_MIB;
  }

  get setting(): string {
    return this.configured ?? `${this.mib}MiB`;
  }

  /** Raises the limit for the next session, and returns whether that was possible. */
  raise(): boolean {
    const most = Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2 ** 21);
    if (this.configured !== undefined || this.mib >= most) return false;
    raisedLimits.set(this.database, Math.max(Math.min(this.mib * 4, most), raisedLimits.get(this.database) ?? 0));
    return true;
  }
}
