import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable } from '@nestjs/common';
import { findWritten, writtenNamesOf } from '#engine';
import { Catalog, type FollowRecord, Follows } from '#metadata';
import { NO_ROWS, type ServedFollow } from '#model';
import { Telemetry, Ticker } from '#platform';
import { Problem } from '../api/problem.js';
import { SlotLag } from '../coordination/slot-lag.js';
import { type OrchestratorSettings, SETTINGS } from '../tokens.js';

const POLL_MS = 100;
/** How long a request waits for a follower to stop, beyond the lease that a dead one still has. */
const STOP_PATIENCE_MS = 45_000;

const NOT_REPORTED = { lagBytes: null, watermark: null, batches: 0, rows: NO_ROWS, lastCommitAt: null, tables: 0 };

/** Shows and steers the mappings that loaders follow. It reaches the loaders only through the metadata. */
@Injectable()
export class FollowsService {
  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly catalog: Catalog,
    private readonly follows: Follows,
    private readonly slotLag: SlotLag,
    private readonly telemetry: Telemetry,
  ) {}

  async list(names?: string[]): Promise<ServedFollow[]> {
    return this.withLagBytes(await this.follows.list(names));
  }

  async get(name: string): Promise<ServedFollow> {
    const [found] = await this.list([name]);
    if (found) return found;
    const written = await this.writtenNameOf(name);
    if (written === undefined) throw Problem.notFound('mapping', name);
    throw Problem.conflict(
      written === name
        ? `mapping "${name}" is not followed; give it "follow: true"`
        : `the tables of a wildcard are followed together; name the wildcard, "${written}"`,
    );
  }

  /** Waits for the follower to stop, so that the target no longer changes once this has resolved. */
  async pause(name: string): Promise<ServedFollow> {
    await this.follows.setPaused(name, true);
    await this.waitUntilStopped([name]);
    return this.get(name);
  }

  async resume(name: string): Promise<ServedFollow> {
    await this.follows.setPaused(name, false);
    return this.get(name);
  }

  /** Returns the followed mapping that has this name, or the followed wildcard that has a table of this name. */
  async findOwner(name: string): Promise<FollowRecord | undefined> {
    const candidates = await this.follows.list(writtenNamesOf(name));
    const written = candidates.length > 0 ? await this.writtenNameOf(name) : undefined;
    return candidates.find(({ mapping }) => mapping === written);
  }

  /** Refuses a run of a mapping that is being followed, since the two would keep undoing each other's plans. */
  async requireRunnable(name: string): Promise<void> {
    const owner = await this.findOwner(name);
    if (!owner || owner.paused) return;
    throw Problem.conflict(
      `mapping "${owner.mapping}" is followed, and so needs no runs; to start one anyway, ` +
        'first pause it, with "millrace pause" or in the console, and resume it afterwards',
    );
  }

  /** Stops the followers of these mappings or tables for as long as the action takes. They then go on by themselves. */
  async whileStopped<T>(names: string[], action: () => Promise<T>): Promise<T> {
    const owners = await Promise.all(names.map((name) => this.findOwner(name)));
    const mappings = owners.flatMap((owner) => owner?.mapping ?? []);
    if (mappings.length === 0) return action();
    const [id, seconds] = [randomUUID(), this.settings.MILLRACE_LEASE_SECONDS];
    const request = (): Promise<void> => this.follows.requestStop(id, mappings, seconds);
    const warn = (error: unknown): void =>
      this.telemetry.log.warn({ mappings, error }, 'cannot keep followers stopped');
    const renewal = new Ticker((seconds * 1000) / 4, request, warn);
    try {
      await request();
      renewal.start();
      await this.waitUntilStopped(mappings);
      return await action();
    } finally {
      await renewal.stop();
      await this.follows.withdrawStop(id).catch(warn);
    }
  }

  private async waitUntilStopped(names: string[]): Promise<void> {
    const deadline = Date.now() + this.settings.MILLRACE_LEASE_SECONDS * 1000 + STOP_PATIENCE_MS;
    for (;;) {
      const active = (await this.follows.list(names)).find(({ worker }) => worker !== null);
      if (!active) return;
      if (Date.now() > deadline) {
        throw Problem.conflict(
          `the follower of "${active.mapping}" on ${active.worker} has not stopped yet; try again`,
        );
      }
      await sleep(POLL_MS);
    }
  }

  /** The source is asked for the bytes of a mapping whose follower is absent or failing, and so may not know them. */
  private async withLagBytes(records: FollowRecord[]): Promise<ServedFollow[]> {
    const follows = records.map(servedFollowOf);
    const isUnsure = ({ state }: ServedFollow): boolean => state !== 'following';
    const measured = follows.some(isUnsure) ? await this.slotLag.bytesByMapping() : new Map<string, number>();
    return follows.map((follow) =>
      isUnsure(follow) ? { ...follow, lagBytes: measured.get(follow.mapping) ?? follow.lagBytes } : follow,
    );
  }

  private async writtenNameOf(name: string): Promise<string | undefined> {
    return findWritten(name, await this.catalog.read((view) => view.mappingsNamed(writtenNamesOf(name))))?.name;
  }
}

export function servedFollowOf({ mapping, paused, worker, status, lagSeconds }: FollowRecord): ServedFollow {
  const live = worker === null ? null : status;
  return {
    mapping,
    ...(status ?? NOT_REPORTED),
    state: paused ? 'paused' : worker === null ? 'waiting' : (live?.state ?? 'loading'),
    lagSeconds: Number(lagSeconds.toFixed(3)),
    lagBytes: live?.lagBytes ?? null,
    loading: live?.loading ?? [],
    errors: live?.errors ?? [],
    worker,
  };
}
