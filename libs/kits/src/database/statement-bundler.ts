import { setImmediate as nextTurn } from 'node:timers/promises';
import pLimit from 'p-limit';
import { itemAt, MillraceError } from '#model';

interface Queued<Result> {
  /** What the tasks that share this statement have asked it for. */
  items: unknown[];
  sqlOf(items: never[]): string;
  result: Promise<Result>;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

/**
 * Sends the statements that several tasks issue at about the same time in one round trip. An error cannot be traced to
 * its statement, and a rollback would undo other tasks' work, so after either of them every statement fails.
 */
export class StatementBundler<Result> {
  private readonly queued = new Map<unknown, Queued<Result>>();
  private failure?: Error;
  private readonly alone = pLimit(1);

  constructor(private readonly runAll: (statements: string[]) => Promise<Result[]>) {}

  run(sql: string): Promise<Result> {
    if (!sql.startsWith('ROLLBACK')) return this.enqueue(Symbol(), () => sql).result;
    return Promise.reject((this.failure ??= new MillraceError('conflict', 'a shared transaction cannot be undone')));
  }

  /** Runs a query once for all the tasks that are waiting to send it. Each still sees the database after it has asked. */
  read(sql: string): Promise<Result> {
    return this.enqueue(sql, () => sql).result;
  }

  /** Answers all waiting questions of one kind with one query. `place` is the index of this item among those of the query. */
  async gather<Item>(
    kind: string,
    item: Item,
    sqlOf: (items: Item[]) => string,
  ): Promise<{ result: Result; place: number }> {
    const { items, result } = this.enqueue(`gather ${kind}`, sqlOf);
    const place = items.push(item) - 1;
    return { result: await result, place };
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

  /** Lets the stream use the session directly, until it ends. */
  async *streamInTurn<T>(stream: AsyncIterable<T>): AsyncGenerator<T> {
    const release = await new Promise<() => void>((begin, reject) => {
      this.inTurn(() => new Promise<void>((end) => begin(end))).catch(reject);
    });
    let isWhole = false;
    try {
      yield* stream;
      isWhole = true;
    } finally {
      if (!isWhole) this.failure ??= new MillraceError('conflict', 'another read of this session has failed');
      release();
    }
  }

  private enqueue(key: unknown, sqlOf: Queued<Result>['sqlOf']): Queued<Result> {
    const known = this.queued.get(key);
    if (known) return known;
    let settle!: Pick<Queued<Result>, 'resolve' | 'reject'>;
    const result = new Promise<Result>((resolve, reject) => (settle = { resolve, reject }));
    const statement = { items: [], sqlOf, result, ...settle };
    if (this.queued.set(key, statement).size === 1) void this.sendQueued();
    return statement;
  }

  private async sendQueued(): Promise<void> {
    await this.alone(nextTurn);
    const bundle = [...this.queued.values()];
    this.queued.clear();
    try {
      const results = await this.inTurn(() => this.runAll(bundle.map((one) => one.sqlOf(one.items as never[]))));
      bundle.forEach((statement, index) => statement.resolve(itemAt(results, index)));
    } catch (error) {
      for (const statement of bundle) statement.reject(error);
    }
  }
}
