import { appendFile } from 'node:fs/promises';
import {
  type LoadPlan,
  MillraceError,
  type Plan,
  REJECT_KINDS,
  type RejectKind,
  showRejects,
  SHOWN_REJECTS,
  type StoredReject,
} from '#model';

const BUFFERED_ROWS = 1000;

export interface Reject {
  kind: RejectKind;
  reason: string;
  column: string | null;
  /** The row's values, as JSON. */
  values: string;
}

/** Counts a run's rejected rows, and writes them to a file as JSON lines. */
export class RejectLog {
  count = 0;
  stored = 0;
  private readonly first: Reject[] = [];
  private readonly lines: string[] = [];

  constructor(
    private readonly plan: Plan,
    private readonly load: LoadPlan,
    readonly path: string,
  ) {}

  async add(reject: Reject): Promise<void> {
    const { kind, reason, column, values } = reject;
    this.count++;
    if (this.first.length < SHOWN_REJECTS) this.first.push(reject);
    if (!(this.load.rejects?.log ?? REJECT_KINDS).includes(kind)) return;
    const run = { run_id: this.plan.runId, mapping: this.load.stateKey.mapping, rejected_at: this.plan.instant };
    const row: StoredReject = { ...run, kind, reason, column_name: column, row_values: values };
    this.stored++;
    if (this.lines.push(`${JSON.stringify(row)}\n`) >= BUFFERED_ROWS) await this.flush();
  }

  flush(): Promise<void> {
    return appendFile(this.path, this.lines.splice(0).join(''));
  }

  get example(): string {
    return showRejects(this.first, this.load.key.columns);
  }

  refuseTooMany(read: number): void {
    const { count, example } = this;
    if (count === 0) return;
    if (!this.load.rejects)
      throw new MillraceError('bad_value', `records that Salesforce refused: ${count}; ${example}`);
    const { max = Infinity, maxPercent = 100 } = this.load.rejects;
    const setting =
      count > max ? `max (${max})` : count * 100 > maxPercent * read ? `maxPercent (${maxPercent})` : null;
    if (!setting) return;
    throw new MillraceError(
      'too_many_rejects',
      `rejected rows: ${count}, which is more than rejects.${setting}; ${example}`,
    );
  }
}
