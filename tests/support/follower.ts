import { onTestFinished } from 'vitest';
import { connectors } from '#connectors';
import { followMapping } from '#engine';
import type { FollowStatus, MillraceError, Run } from '#model';
import { openStaging } from '#staging';
import { tempFolder, waitFor } from '#testing';
import type { Route, Settings } from './route.js';

/** A follower in this process, of all tables of the route's source. It is stopped when the test ends. */
export class Follower {
  readonly runs: Run[] = [];
  readonly errors: MillraceError[] = [];
  status?: FollowStatus;
  private readonly stopping = new AbortController();
  private ended?: Promise<void>;

  private constructor(private readonly route: Route) {}

  static async start(route: Route, settings: Settings = {}): Promise<Follower> {
    const follower = new Follower(route);
    const definition = route.definition({
      load: 'cdc',
      options: { onDelete: 'delete' },
      ...settings,
      source: { table: '*', ...settings.source },
      target: { table: '{table}', ...settings.target },
    });
    const staging = await openStaging(await tempFolder());
    follower.ended = followMapping(
      definition,
      { connectors, staging, concurrency: 4, lockPatienceMs: 30_000 },
      {
        stop: follower.stopping.signal,
        onStatus: (status) => (follower.status = status),
        onRun: (run) => void follower.runs.push(run),
        onError: (error) => follower.errors.push(error),
        onWarning: () => undefined,
      },
    );
    onTestFinished(() => follower.stop());
    return follower;
  }

  /** Waits until each query gives the same rows in the target as in the source. */
  async waitForEqual(...queries: string[]): Promise<void> {
    const { source, target } = this.route;
    const isEqual = async (query: string): Promise<boolean> =>
      JSON.stringify(await target.sql(query).catch(() => null)) === JSON.stringify(await source.sql(query));
    for (const query of queries) {
      await waitFor(`the target to agree on ${query}`, () => isEqual(query)).catch((error: Error) => {
        throw new Error(`${error.message}\n${JSON.stringify([this.status, this.errors.map(String)])}`);
      });
    }
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await this.ended;
  }
}
