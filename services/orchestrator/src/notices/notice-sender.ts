import { Inject, Injectable } from '@nestjs/common';
import { receiverId } from '#kits/notices/choose-notices';
import type { NoticeFault } from '#kits/notices/send-notice';
import { Catalog, Deliveries, type Delivery } from '#metadata';
import type { Receiver } from '#model';
import { Telemetry } from '#platform';
import { PeriodicTask } from '../coordination/periodic-task.js';
import { type OrchestratorSettings, SETTINGS } from '../tokens.js';

const POLL_INTERVAL_SECONDS = 2;
const CLAIM_SECONDS = 30;
const LONGEST_DELAY_SECONDS = 600;
const GIVEN_UP_AFTER_SECONDS = 24 * 3600;

/** Delivers the notices that `notify` asks for, at least once. */
@Injectable()
export class NoticeSender extends PeriodicTask {
  /** By the receiver's id. Each gets one notice at a time, and none waits for another. */
  private readonly sending = new Map<string, Promise<void>>();

  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly deliveries: Deliveries,
    private readonly catalog: Catalog,
    private readonly telemetry: Telemetry,
  ) {
    super('send notices', POLL_INTERVAL_SECONDS, telemetry);
  }

  /** Returns undefined if there is no mapping or workflow of that name. */
  async receiversOf(name: string): Promise<Receiver[] | undefined> {
    const found = await this.catalog.read(async (view) => (await view.mapping(name)) ?? view.workflow(name));
    return found ? (found.notify ?? []) : undefined;
  }

  protected async runOnce(stopping: AbortSignal): Promise<void> {
    if (!(await this.deliveries.hasWork())) return;
    await this.deliveries.address();
    for (const receiver of await this.deliveries.dueReceivers()) {
      if (this.sending.has(receiver)) continue;
      const sent = this.sendAll(receiver, stopping)
        .catch((error: unknown) => this.telemetry.log.warn({ error }, 'cannot send notices'))
        .finally(() => this.sending.delete(receiver));
      this.sending.set(receiver, sent);
    }
  }

  protected override async settle(): Promise<void> {
    await Promise.all(this.sending.values());
  }

  /** Ends at the first failure, so that a receiver that is down gets one attempt in each round. */
  private async sendAll(receiver: string, stopping: AbortSignal): Promise<void> {
    while (!stopping.aborted) {
      const delivery = await this.deliveries.claim(receiver, CLAIM_SECONDS);
      if (!delivery) return;
      const fault = await this.send(delivery, stopping);
      if (fault) return this.noteFailure(delivery, fault);
      await this.deliveries.remove(delivery.id);
    }
  }

  /** A receiver that has been removed meanwhile gets nothing. */
  private async send({ name, receiver: id, notice }: Delivery, signal: AbortSignal): Promise<NoticeFault | null> {
    const receiver = (await this.receiversOf(name))?.find((one) => receiverId(one) === id);
    const base = this.settings.MILLRACE_PUBLIC_URL?.replace(/\/+$/, '');
    const link = base && `${base}/runs/${notice.run?.id}`;
    const { sendNotice } = await import('#kits/notices/send-notice');
    return receiver ? sendNotice(receiver, notice, { link, signal }) : null;
  }

  private async noteFailure(delivery: Delivery, { reason, pauseMs }: NoticeFault): Promise<void> {
    const { id, name, receiver, notice, attempts, ageSeconds } = delivery;
    const details = { runId: notice.run?.id, mapping: name, attempts, fault: reason };
    if (ageSeconds > GIVEN_UP_AFTER_SECONDS) {
      this.telemetry.log.error(details, 'notice given up');
      await this.deliveries.remove(id);
    } else {
      this.telemetry.log.warn(details, 'notice failed');
      await this.deliveries.postpone(id, Math.min(2 ** (attempts - 1), LONGEST_DELAY_SECONDS));
    }
    if (pauseMs !== undefined) await this.deliveries.pause(receiver, Math.min(pauseMs / 1000, LONGEST_DELAY_SECONDS));
  }
}
