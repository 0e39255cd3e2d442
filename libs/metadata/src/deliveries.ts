import type { EntityManager } from 'typeorm';
import { findWritten, writtenNamesOf } from '#engine';
import { chooseNotices, type NoticeMemory, type RunNotice, withWarningsOf } from '#kits/notices/choose-notices';
import type { Receiver, Run } from '#model';
import { CatalogView } from './catalog.js';
import type { Database } from './database.js';
import type { SecretBox } from './secret-box.js';

export interface Delivery {
  id: string;
  /** The mapping or the workflow, which may have been renamed since the notice was made. */
  name: string;
  /** The receiver's id. Its URL is only in the mapping or the workflow. */
  receiver: string;
  notice: RunNotice;
  /** The number of attempts, including the current one. */
  attempts: number;
  ageSeconds: number;
}

type EndedRun = Run & { children?: Run[] };

const RUNS_AT_ONCE = 50;

/** Of the deliveries for one receiver and one name, only the oldest may be sent. */
const IS_DUE = 'due_at <= now() AND id IN (SELECT min(id) FROM _millrace_service_deliveries GROUP BY name, receiver)';

/** The outbox of the notices that `notify` asks for. */
export class Deliveries {
  constructor(
    private readonly database: Database,
    private readonly box: SecretBox,
  ) {}

  async hasWork(): Promise<boolean> {
    const found = await this.database.query(
      `(SELECT 1 FROM _millrace_service_untold_runs LIMIT 1)
       UNION ALL (SELECT 1 FROM _millrace_service_deliveries WHERE due_at <= now() LIMIT 1)`,
    );
    return found.length > 0;
  }

  /** Turns runs that have ended into deliveries, in their order, since each is compared with the one before. */
  address(): Promise<void> {
    return this.database.exclusively('notices', async (manager) => {
      const view = new CatalogView(manager, this.box);
      const ended = await manager.query<{ id: string; run: EndedRun }[]>(
        `SELECT id, run FROM _millrace_service_untold_runs ORDER BY id LIMIT ${RUNS_AT_ONCE}`,
      );
      for (const { id, run: whole } of ended) {
        const { children = [], ...run } = whole;
        const workflow = run.workflow === undefined ? null : await view.workflow(run.workflow);
        if (run.workflow === undefined || workflow) {
          const subject = workflow ?? (await mappingOf(view, run));
          if (subject) await addDeliveries(manager, subject, withWarningsOf(run, children));
        }
        // A receiver of the workflow is not told of its mappings too.
        for (const step of run.workflow === undefined ? [] : children) {
          const { name, notify } = (await mappingOf(view, step)) ?? {};
          const own = notify?.filter(({ url }) => !workflow?.notify?.some((receiver) => receiver.url === url));
          if (name !== undefined) await addDeliveries(manager, { name, notify: own }, step);
        }
        await manager.query('DELETE FROM _millrace_service_untold_runs WHERE id = $1', [id]);
      }
    });
  }

  /** Lists the ids of the receivers that have a delivery to claim. */
  async dueReceivers(): Promise<string[]> {
    const sql = `SELECT DISTINCT receiver FROM _millrace_service_deliveries WHERE ${IS_DUE}`;
    return (await this.database.query<{ receiver: string }>(sql)).map(({ receiver }) => receiver);
  }

  /** Claims the receiver's next delivery for `seconds`, if one is due. */
  async claim(receiver: string, seconds: number): Promise<Delivery | undefined> {
    const [claimed] = await this.database.query<Delivery>(
      `UPDATE _millrace_service_deliveries SET attempts = attempts + 1, due_at = now() + make_interval(secs => $2)
       WHERE id = ANY (ARRAY(
         SELECT id FROM _millrace_service_deliveries WHERE receiver = $1 AND ${IS_DUE}
         ORDER BY due_at, id LIMIT 1 FOR UPDATE SKIP LOCKED))
       RETURNING id, name, receiver, notice, attempts, extract(epoch FROM now() - created_at)::float8 AS "ageSeconds"`,
      [receiver, seconds],
    );
    return claimed;
  }

  /** Holds back all that waits for a receiver. */
  async pause(receiver: string, seconds: number): Promise<void> {
    await this.database.query(
      `UPDATE _millrace_service_deliveries SET due_at = greatest(due_at, now() + make_interval(secs => $2))
       WHERE receiver = $1`,
      [receiver, seconds],
    );
  }

  async postpone(id: string, seconds: number): Promise<void> {
    const sql = 'UPDATE _millrace_service_deliveries SET due_at = now() + make_interval(secs => $2) WHERE id = $1';
    await this.database.query(sql, [id, seconds]);
  }

  async remove(id: string): Promise<void> {
    await this.database.query('DELETE FROM _millrace_service_deliveries WHERE id = $1', [id]);
  }
}

async function mappingOf(
  view: CatalogView,
  { mapping }: Run,
): Promise<{ name: string; notify?: Receiver[] } | undefined> {
  return findWritten(mapping, await view.mappingsNamed(writtenNamesOf(mapping)));
}

async function addDeliveries(
  manager: EntityManager,
  subject: { name: string; notify?: Receiver[] },
  run: Run,
): Promise<void> {
  if (!subject.notify?.length) return;
  const key = [subject.name, run.kind === 'verify'];
  const [before] = await manager.query<{ memory: NoticeMemory }[]>(
    'SELECT memory FROM _millrace_service_told WHERE name = $1 AND is_comparison = $2',
    key,
  );
  const { notices, memory } = chooseNotices(subject, run, before?.memory);
  await manager.query(
    'INSERT INTO _millrace_service_told VALUES ($1, $2, $3) ON CONFLICT (name, is_comparison) DO UPDATE SET memory = $3',
    [...key, JSON.stringify(memory)],
  );
  for (const { receiver, notice } of notices) {
    const sql = 'INSERT INTO _millrace_service_deliveries (name, receiver, notice) VALUES ($1, $2, $3)';
    await manager.query(sql, [subject.name, receiver, JSON.stringify(notice)]);
  }
}
