import { crc32 } from 'node:zlib';

const MAY_BE_PREPARED = /^(SELECT|INSERT|UPDATE|DELETE) [^;]*$/;
/** Each takes some tens of kilobytes of the server's memory. */
const MOST_PREPARED = 600;
const MOST_SEEN = 4000;
/** Once there is no room, all are dropped after this long, since some are for work tables that are gone. */
const KEPT_WHEN_FULL_MS = 60_000;

/**
 * Prepares the statements that a session sends again and again. For a batch of a few rows, planning them is most of
 * the server's work. The server plans one anew whenever its tables are truncated or analyzed.
 */
export class PreparedStatements {
  private readonly names = new Map<string, string>();
  /** Checksums of the statements that have come once. Most never come again, and their texts would fill the heap. */
  private readonly seen = new Set<number>();
  private droppedAt = 0;
  private isInDoubt = true;

  /** Returns the commands to send, and for each whether its result is that of one of the statements. */
  commandsFor(statements: string[]): { sql: string; isOwn: boolean }[] {
    const isStale = this.names.size >= MOST_PREPARED && Date.now() - this.droppedAt > KEPT_WHEN_FULL_MS;
    const drops = this.isInDoubt || isStale;
    if (drops) [this.droppedAt, this.isInDoubt] = [Date.now(), false];
    if (drops) this.names.clear();
    if (this.seen.size > MOST_SEEN) this.seen.clear();
    const commands = statements.flatMap((sql) => {
      const known = this.names.get(sql);
      if (known) return { sql: `EXECUTE ${known}`, isOwn: true };
      const checksum = crc32(sql);
      if (!this.seen.delete(checksum) || this.names.size >= MOST_PREPARED || !MAY_BE_PREPARED.test(sql)) {
        this.seen.add(checksum);
        return { sql, isOwn: true };
      }
      const name = `millrace_${this.names.size}`;
      this.names.set(sql, name);
      return [
        { sql: `PREPARE ${name} AS ${sql}`, isOwn: false },
        { sql: `EXECUTE ${name}`, isOwn: true },
      ];
    });
    return drops ? [{ sql: 'DEALLOCATE ALL', isOwn: false }, ...commands] : commands;
  }

  /** After an error it is unknown which of the last commands have run. */
  noteFailure(): void {
    this.isInDoubt = true;
  }
}
