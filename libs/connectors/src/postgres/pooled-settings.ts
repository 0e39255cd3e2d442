import pg from 'pg';

/** Settings that hold for later transactions, and the settings that do the same for the current one. */
const FOR_THIS_TRANSACTION: Record<string, string> = {
  default_transaction_read_only: 'transaction_read_only',
  default_transaction_isolation: 'transaction_isolation',
};

const ENDS_TRANSACTION = /^\s*(commit|rollback)\b/i;
const SETS_SESSION =
  /^\s*set\s+(?:session\s+(?!authorization\b))?(?!\s|(?:local|transaction|constraints|session\s+characteristics|characteristics)\b)/i;

/** SQLSTATEs of statements that cannot run inside a transaction, such as VACUUM or a procedure that commits. */
const NEEDS_NO_TRANSACTION = ['25001', '2D000'];

/**
 * The settings of a session behind a connection pooler such as PgBouncer. Each transaction may get another server
 * connection, which other clients use afterwards, so the settings are made again in every transaction and end with it.
 */
export class PooledSettings {
  private readonly statements: string[];

  constructor(settings: Record<string, string>) {
    this.statements = Object.entries(settings).map(
      ([name, value]) => `SET LOCAL ${FOR_THIS_TRANSACTION[name] ?? name} = ${pg.escapeLiteral(value)}`,
    );
  }

  /**
   * Statements that are sent together form one transaction, which a BEGIN among them keeps open. Unlike `set_config`,
   * SET takes no snapshot, so that BEGIN may still choose an isolation level.
   */
  async run<T>(sql: string, inTransaction: boolean, send: (sql: string) => Promise<T>): Promise<T> {
    const local = sql.replace(SETS_SESSION, 'SET LOCAL ');
    const alone = inTransaction || ENDS_TRANSACTION.test(sql);
    try {
      const result = await send(alone ? local : [...this.statements, local].join('\n;'));
      if (local !== sql) this.statements.push(local);
      return result;
    } catch (error) {
      if (alone || !(error instanceof pg.DatabaseError) || !NEEDS_NO_TRANSACTION.includes(error.code ?? ''))
        throw error;
      return send(sql);
    }
  }
}
