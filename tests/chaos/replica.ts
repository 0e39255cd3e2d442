import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '#testing';
import type { Cluster } from '../support/cluster.js';
import type { Role } from '../support/service-process.js';

type Started = Awaited<ReturnType<Cluster['start']>>;

const START_PATIENCE_MS = 120_000;
const RESTART_DELAY_MS = 500;

/** One process of a role, which is replaced when it is killed, as under Kubernetes. */
export class Replica {
  /** Frozen, or not started yet. */
  isOut = false;
  /** The last words of each process that ended without being killed. */
  readonly crashes: string[] = [];
  process!: Started;

  constructor(
    private readonly cluster: Cluster,
    readonly role: Role,
  ) {}

  /** A role refuses to start while one of its servers is away. */
  async start(): Promise<void> {
    const attempt = (): Promise<Started> =>
      this.cluster.start(this.role).catch(async (error: unknown) => {
        await sleep(RESTART_DELAY_MS);
        throw error;
      });
    const started = await waitFor(`a new ${this.role}`, attempt, START_PATIENCE_MS);
    void started.exited.then(({ signal }) => signal === 'SIGKILL' || this.crashes.push(started.output().slice(-2000)));
    this.process = started;
  }

  async isWorking(): Promise<boolean> {
    if (this.role !== 'orchestrator') return (await this.process.metric('millrace_jobs_active')) > 0;
    const count = (events: RegExp): number => this.process.output().match(events)?.length ?? 0;
    return count(/"msg":"run (started|taken over)"/g) > count(/"msg":"run (succeeded|failed|handed over)"/g);
  }

  killAndReplace(): Promise<void> {
    return this.whileOut(async () => {
      await this.process.kill();
      await this.start();
    });
  }

  freezeUntil(thaw: () => Promise<unknown>): Promise<void> {
    return this.whileOut(async () => {
      this.process.signal('SIGSTOP');
      await thaw().finally(() => this.process.signal('SIGCONT'));
    });
  }

  private async whileOut(action: () => Promise<void>): Promise<void> {
    this.isOut = true;
    await action().finally(() => (this.isOut = false));
  }
}
