import { setTimeout as sleep } from 'node:timers/promises';
import { MillraceError, type Receiver } from '#model';
import { retryAfterMs } from '../http/replies.js';
import { readHead, type Reply, send } from '../http/send.js';
import type { RunNotice } from './choose-notices.js';
import { noticeBody } from './notice-body.js';

const TIMEOUT_MS = 10_000;
/** Slack takes one message a second, so mappings that fail together often get a 429 that passes at once. */
const SHORT_WAIT_MS = 2000;
const USUAL_WAIT_MS = 1000;
const MOST_ATTEMPTS = 3;
/** Without this pause, every notice for a receiver that hangs would wait for its own time-out. */
const PAUSE_AFTER_TIMEOUT_MS = 30_000;

export interface NoticeFault {
  /** It has no more of the URL than its host. */
  reason: string;
  /** Set if the receiver should get no other notice for this long. */
  pauseMs?: number;
}

/** Sends a notice, and again if the receiver asks for a short wait. Returns why that failed, or else null. */
export async function sendNotice(
  receiver: Receiver,
  notice: RunNotice,
  { link, signal: stop }: { link?: string; signal?: AbortSignal } = {},
): Promise<NoticeFault | null> {
  const url = new URL(receiver.url);
  const tooLate = AbortSignal.timeout(TIMEOUT_MS);
  const signal = stop ? AbortSignal.any([stop, tooLate]) : tooLate;
  const body = JSON.stringify(noticeBody(receiver, notice, link));
  try {
    for (let attempt = 1; ; attempt++) {
      const fault = faultOf(await post(url, body, signal));
      if (fault?.pauseMs === undefined || fault.pauseMs > SHORT_WAIT_MS || attempt === MOST_ATTEMPTS) return fault;
      await sleep(fault.pauseMs, undefined, { signal });
    }
  } catch (error) {
    if (!tooLate.aborted) return { reason: MillraceError.from(error).message };
    const reason = `the receiver at ${url.host} did not answer in ${TIMEOUT_MS / 1000} s`;
    return { reason, pauseMs: PAUSE_AFTER_TIMEOUT_MS };
  }
}

async function post(url: URL, body: string, signal: AbortSignal): Promise<Reply> {
  const headers = { 'content-type': 'application/json' };
  const reply = await send('the receiver', url, { method: 'POST', headers, body, timeoutMs: TIMEOUT_MS, signal });
  // Reading the reply frees its connection. By now the status has told all that matters.
  const { rest } = await readHead(reply.body, 1024).catch(() => ({ rest: undefined }));
  await rest?.return?.();
  return reply;
}

function faultOf({ url, status, headers }: Reply): NoticeFault | null {
  if (status >= 200 && status < 300) return null;
  const reason = `the receiver at ${url.host} answered ${status}`;
  if (status < 400) return { reason: `${reason}; redirects are not followed, so give the address that it leads to` };
  return { reason, pauseMs: status === 429 ? (retryAfterMs(headers) ?? USUAL_WAIT_MS) : undefined };
}
