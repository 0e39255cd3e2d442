import { setTimeout as sleep } from 'node:timers/promises';
import { violationsIn } from '../../support/bank.js';
import { type FollowedCopy, prefixOf, type Stage } from './stage.js';

const PAUSE_MS = 100;

/** Reads one copy again and again, as a user of the target would, and notes each time that it breaks the invariant. */
export class TargetReader {
  checks = 0;
  readonly violations: string[] = [];
  /** The id of the newest transfer that the target has shown. */
  newest = 0;

  constructor(
    readonly copy: FollowedCopy,
    private readonly stage: Stage,
  ) {}

  async readUntil(stop: AbortSignal): Promise<void> {
    const session = this.stage.target[this.copy.to].connect();
    const prefix = prefixOf(this.copy);
    for (; !stop.aborted; await sleep(PAUSE_MS)) {
      // The target may be restarting.
      const count = await violationsIn(session.rows, prefix).catch(() => null);
      if (count === null) continue;
      this.checks++;
      if (count > 0) this.violations.push(`${this.copy.name}: ${count} at ${new Date().toISOString()}`);
      const [[newest] = []] = await session.rows(`SELECT max(id) FROM ${prefix}transfers`).catch(() => []);
      this.newest = Math.max(this.newest, Number(newest ?? 0));
    }
    session.close();
  }
}
