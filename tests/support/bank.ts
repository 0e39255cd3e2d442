import { setTimeout as sleep } from 'node:timers/promises';
import { Dice } from './dice.js';

type Sql = (sql: string) => Promise<(string | null)[][]>;

export const ACCOUNTS = 5;

/** Three tables in which every transaction keeps `violationsIn` at zero. It is SQL that PostgreSQL and MySQL share. */
export function bankTables(prefix = ''): string {
  const changed = `changed_at timestamp(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6)`;
  return `CREATE TABLE ${prefix}accounts (id int PRIMARY KEY, balance int NOT NULL, ${changed});
    CREATE TABLE ${prefix}transfers (id int PRIMARY KEY, amount int NOT NULL, ${changed});
    CREATE TABLE ${prefix}postings (id int PRIMARY KEY, transfer int NOT NULL, account int NOT NULL, amount int NOT NULL, ${changed},
      FOREIGN KEY (transfer) REFERENCES ${prefix}transfers (id), FOREIGN KEY (account) REFERENCES ${prefix}accounts (id))`;
}

export function openAccounts(prefix = ''): string {
  return `INSERT INTO ${prefix}accounts (id, balance) VALUES ${Array.from({ length: ACCOUNTS }, (_, id) => `(${id}, 0)`).join()}`;
}

/** The accounts whose balance is not the sum of their postings, and the transfers or postings that lack their other half. */
export async function violationsIn(sql: Sql, prefix = ''): Promise<number> {
  const [accounts, transfers, postings] = ['accounts', 'transfers', 'postings'].map((name) => prefix + name);
  const [[count]] = await sql(`SELECT
    (SELECT count(*) FROM ${accounts} a WHERE balance <> (SELECT coalesce(sum(amount), 0) FROM ${postings} WHERE account = a.id))
    + abs((SELECT 2 * count(*) FROM ${transfers}) - (SELECT count(*) FROM ${postings}))
    + (SELECT count(*) FROM ${postings} WHERE transfer NOT IN (SELECT id FROM ${transfers}))`);
  return Number(count);
}

/** Makes transfers until it is stopped. With `undoes`, it also takes some back, by deleting their rows. */
export function writeTransfers(sql: Sql, { prefix = '', undoes = true, pauseMs = 2 } = {}): { stop(): Promise<void> } {
  const dice = new Dice(14, 'transfers');
  const made: { id: number; from: number; to: number; amount: number }[] = [];
  const move = (from: number, to: number, amount: number): string =>
    `UPDATE ${prefix}accounts SET balance = balance - ${amount}, changed_at = CURRENT_TIMESTAMP(6) WHERE id = ${from};
     UPDATE ${prefix}accounts SET balance = balance + ${amount}, changed_at = CURRENT_TIMESTAMP(6) WHERE id = ${to}`;
  let isStopped = false;
  const writing = (async () => {
    for (let id = 1; !isStopped; id++, await sleep(pauseMs)) {
      const [from, to, amount] = [dice.below(ACCOUNTS), dice.below(ACCOUNTS), 1 + dice.below(100)];
      const old = undoes && id % 3 === 0 ? made.splice(dice.below(made.length), 1)[0] : undefined;
      const undo = old
        ? `DELETE FROM ${prefix}postings WHERE transfer = ${old.id}; DELETE FROM ${prefix}transfers WHERE id = ${old.id}; ${move(old.to, old.from, old.amount)};`
        : '';
      await sql(`BEGIN; ${undo} INSERT INTO ${prefix}transfers (id, amount) VALUES (${id}, ${amount});
        INSERT INTO ${prefix}postings (id, transfer, account, amount) VALUES (${2 * id}, ${id}, ${from}, ${-amount}), (${2 * id + 1}, ${id}, ${to}, ${amount});
        ${move(from, to, amount)}; COMMIT`);
      made.push({ id, from, to, amount });
    }
  })();
  writing.catch(() => undefined);
  return {
    async stop() {
      isStopped = true;
      await writing;
    },
  };
}
