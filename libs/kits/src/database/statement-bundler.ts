import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import { itemAt, MillraceError } from '#model';
import type { Session, StatementResult } from './session.js';

interface Queued {
  sql: string;
  resolve(result: StatementResult): void;
  reject(error: unknown): void;
}

/**
 * Sends the statements that several tasks issue at about the same time in one round trip. An error cannot be traced to
 * its statement, and a savepoint would undo other tasks' work, so after the first error every statement fails.
 */
export class StatementBundler {
  private queued: Queued[] = [];
  private failure?: Error;
  private readonly alone = pLimit(1);

  constructor(private readonly runAll: NonNullable<Session['runAll']>) {}

  run(sql: string): Promise<StatementResult> {
    // A text with a semicolon may be several statements, whose results could not be told from the next one's.
    if (sql.includes(';')) return this.inTurn(async () => (await this.runAll([sql])).at(-1) as StatementResult);
    return new Promise((resolve, reject) => {
      if (this.queued.push({ sql, resolve, reject }) === 1) void this.sendQueued();
    });
  }

  /** Lets the action use the session directly, between two bundles. */
  inTurn<T>(action: () => Promise<T>): Promise<T> {
    return this.alone(async () => {
      try {
        if (this.failure) throw this.failure;
        return await action();
      } catch (error) {
        throw (this.failure ??= MillraceError.from(error));
      }
    });
  }

  private async sendQueued(): Promise<void> {
    await this.alone(nextTurn);
    const bundle = this.queued.splice(0);
    try {
      const results = await this.inTurn(() => this.runAll(bundle.map(({ sql }) => sql)));
      bundle.forEach((statement, index) => statement.resolve(itemAt(results, index)));
    } catch (error) {
      for (const statement of bundle) statement.reject(error);
    }
  }
}
