import { createHmac } from 'node:crypto';
import { Inject, Injectable } from '@nestjs/common';
import { type Notice, Notices } from '#metadata';
import { codeOf } from '#model';
import { Telemetry } from '#platform';
import { PeriodicTask } from '../coordination/periodic-task.js';
import { type OrchestratorSettings, SETTINGS } from '../tokens.js';

const POLL_INTERVAL_SECONDS = 1;
const IDLE_POLL_INTERVAL_SECONDS = 60;
const AT_ONCE = 10;
const ANSWER_LIMIT_SECONDS = 10;
const CLAIM_SECONDS = 3 * ANSWER_LIMIT_SECONDS;
const LONGEST_DELAY_SECONDS = 3600;

// With the growing delays between them, the attempts span about a day.
const MOST_ATTEMPTS = 36;

/** Tells MILLRACE_WEBHOOK_URL of each run that ends, at least once. */
@Injectable()
export class WebhookSender extends PeriodicTask {
  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly notices: Notices,
    private readonly telemetry: Telemetry,
  ) {
    super(
      'send webhooks',
      settings.MILLRACE_WEBHOOK_URL ? POLL_INTERVAL_SECONDS : IDLE_POLL_INTERVAL_SECONDS,
      telemetry,
    );
  }

  protected async runOnce(stopping: AbortSignal): Promise<void> {
    const { MILLRACE_WEBHOOK_URL: url, MILLRACE_WEBHOOK_SECRET: secret } = this.settings;
    if (!url || !secret) return this.notices.removeUnclaimed();
    while (!stopping.aborted) {
      const due = await this.notices.claim(AT_ONCE, CLAIM_SECONDS);
      if (due.length === 0) return;
      await Promise.all(due.map(async (notice) => this.record(notice, await post(notice, url, secret, stopping))));
    }
  }

  private record({ id, run, attempts }: Notice, fault: string | null): Promise<void> {
    if (fault === null) return this.notices.remove(id);
    const details = { runId: run.id, delivery: id, attempts, fault };
    if (attempts >= MOST_ATTEMPTS) {
      this.telemetry.log.error(details, 'webhook given up');
      return this.notices.remove(id);
    }
    this.telemetry.log.warn(details, 'webhook failed');
    return this.notices.postpone(id, Math.min(2 ** (attempts - 1), LONGEST_DELAY_SECONDS));
  }
}

/**
 * Sends the notice, and returns the reason if that fails. The reason quotes neither the reply nor the URL, which is
 * often a secret.
 */
async function post({ id, run }: Notice, url: string, secret: string, stopping: AbortSignal): Promise<string | null> {
  const body = JSON.stringify({ id, event: eventOf(run), run });
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac('sha256', secret).update(`${timestamp}.${body}`).digest('hex');
  const tooLate = AbortSignal.timeout(ANSWER_LIMIT_SECONDS * 1000);
  try {
    const response = await fetch(url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        'millrace-timestamp': timestamp,
        'millrace-signature': `sha256=${signature}`,
      },
      body,
      redirect: 'manual',
      signal: AbortSignal.any([stopping, tooLate]),
    });
    await response.body?.cancel();
    return response.ok ? null : `HTTP ${response.status}`;
  } catch (error) {
    if (tooLate.aborted) return `no answer in ${ANSWER_LIMIT_SECONDS} s`;
    return codeOf(error instanceof Error ? error.cause : error) || 'the request could not be made';
  }
}

/** A comparison that found differences has an event of its own, even if it repaired them. */
function eventOf({ status, verification }: Notice['run']): string {
  return status === 'succeeded' && verification && verification.result !== 'equal' ? 'run.different' : `run.${status}`;
}
