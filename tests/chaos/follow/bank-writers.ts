import { setTimeout as sleep } from 'node:timers/promises';
import { ACCOUNTS } from '../../support/bank.js';
import type { Dice } from '../../support/dice.js';
import { SOURCE_PREFIX } from '../related-tables.js';
import type { LastingSession } from './lasting-session.js';
import type { Site } from './stage.js';

const WRITERS = 2;
const LONGEST_TRANSACTION_MS = 200;
const PAUSE_AFTER_ERROR_MS = 200;
/** Most transfers are taken back after this many others, so that the tables stay cheap to check. */
const LIFETIME = 300;
const LASTING_TRANSFERS = 1500;

const [accounts, transfers, postings] = ['accounts', 'transfers', 'postings'].map((name) => SOURCE_PREFIX + name);

/**
 * Makes and takes back transfers in overlapping transactions. Each keeps the invariant whatever the tables hold, since a
 * fault may hide whether a commit happened, and a promotion may undo it.
 */
export class BankWriters {
  /** The id of the latest transfer that was begun. */
  latest = 0;
  committed = 0;
  private stop = new AbortController();
  private writing: Promise<void>[] = [];

  constructor(
    private readonly site: Site,
    private readonly dice: Dice,
  ) {}

  /**
   * Adds transfers that are never taken back. Without them most rows would be replaced within one outage, and mending
   * a lost position rightly stops before it deletes over half of a table.
   */
  async addLastingTransfers(): Promise<void> {
    const ids = Array.from({ length: LASTING_TRANSFERS }, (_, index) => -2 * LIFETIME - index);
    const halves = ids.map((id) => `(${2 * id}, ${id}, 0, 1), (${2 * id + 1}, ${id}, 0, -1)`);
    await this.site.connect().once(`BEGIN;
      INSERT INTO ${transfers} (id, amount) VALUES ${ids.map((id) => `(${id}, 1)`).join()};
      INSERT INTO ${postings} (id, transfer, account, amount) VALUES ${halves.join()};
      COMMIT`);
  }

  start(): void {
    const { signal } = (this.stop = new AbortController());
    this.writing = Array.from({ length: WRITERS }, async () => {
      const session = this.site.connect();
      while (!signal.aborted) await this.transfer(session).catch(() => sleep(PAUSE_AFTER_ERROR_MS));
      session.close();
    });
  }

  async pause(): Promise<void> {
    this.stop.abort();
    await Promise.all(this.writing);
  }

  private async transfer({ rows }: LastingSession): Promise<void> {
    const { dice } = this;
    const [id, from, to, amount] = [++this.latest, dice.below(ACCOUNTS), dice.below(ACCOUNTS), 1 + dice.below(100)];
    const old = id % 5 === 0 ? id - 2 * WRITERS - dice.below(20) : id - LIFETIME;
    const isRolledBack = dice.oneIn(10);
    await rows(`BEGIN; INSERT INTO ${transfers} (id, amount) VALUES (${id}, ${amount})`);
    await sleep(dice.below(LONGEST_TRANSACTION_MS));
    // The writers take turns from the first statement on, so the second sees all postings of the old transfer.
    await rows(`
      UPDATE ${accounts} SET changed_at = CURRENT_TIMESTAMP(6) WHERE id = 0;
      UPDATE ${accounts} SET balance = balance
        - CASE id WHEN ${from} THEN ${amount} ELSE 0 END + CASE id WHEN ${to} THEN ${amount} ELSE 0 END
        - (SELECT coalesce(sum(amount), 0) FROM ${postings} p WHERE p.id IN (${2 * old}, ${2 * old + 1}) AND account = ${accounts}.id);
      INSERT INTO ${postings} (id, transfer, account, amount) VALUES (${2 * id}, ${id}, ${from}, ${-amount}), (${2 * id + 1}, ${id}, ${to}, ${amount});
      DELETE FROM ${postings} WHERE id IN (${2 * old}, ${2 * old + 1});
      DELETE FROM ${transfers} WHERE id = ${old} AND id < ${id};
      ${isRolledBack ? 'ROLLBACK' : 'COMMIT'}`);
    if (!isRolledBack) this.committed++;
  }
}
