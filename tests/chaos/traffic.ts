import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasEnded, type Run } from '#model';
import { waitFor } from '#testing';
import type { Dice } from '../support/dice.js';
import type { Replica } from './replica.js';

/** A run that takes longer counts as stuck. */
export const PATIENCE_MS = 180_000;

const POLL_MS = 250;

/** A client that starts runs and waits for them. It never asks for a retry: a run must end well by itself. */
export class Traffic {
  readonly ended: Run[] = [];
  private readonly underWay = new Set<Promise<unknown>>();

  constructor(
    private readonly orchestrators: Replica[],
    private readonly dice: Dice,
  ) {}

  async run(mapping: string): Promise<void> {
    const running = this.follow(mapping);
    this.underWay.add(running);
    this.ended.push(await running.finally(() => this.underWay.delete(running)));
  }

  async runUntil(stop: AbortSignal, mapping: string): Promise<void> {
    while (!stop.aborted) await this.run(mapping);
  }

  /** Resolves once each of the runs that are now under way has ended. */
  presentRunsEnd(): Promise<unknown> {
    return Promise.all(this.underWay);
  }

  private async follow(mapping: string): Promise<Run> {
    const deadline = Date.now() + PATIENCE_MS;
    let run = await this.ask('POST', `/mappings/${mapping}/runs`, { 'idempotency-key': randomUUID() });
    while (!hasEnded(run.status)) {
      if (Date.now() > deadline) throw new Error(`A run is stuck: ${JSON.stringify(run)}`);
      await sleep(POLL_MS);
      run = await this.ask('GET', `/runs/${run.id}`);
    }
    return run;
  }

  /** As through a load balancer, which gives up on an orchestrator that goes out. */
  private ask(method: string, path: string, headers?: Record<string, string>): Promise<Run> {
    const attempt = async (): Promise<Run | null> => {
      const present = this.orchestrators.filter(({ isOut }) => !isOut);
      if (present.length === 0) return null;
      const replica = this.dice.pick(present);
      const asked = replica.process.api.call(method, path, undefined, headers);
      for (;;) {
        const reply = await Promise.race([asked, sleep(POLL_MS)]);
        if (reply && reply.status >= 300) throw new Error(JSON.stringify(reply.body));
        if (reply) return reply.body as Run;
        if (replica.isOut) return null;
      }
    };
    return waitFor(`an answer to ${method} ${path}`, attempt, PATIENCE_MS);
  }
}
