import type { FastifyReply } from 'fastify';

/** Returns a signal that aborts once the reply is sent, or its client no longer waits for it. */
export function whenClosed(reply: FastifyReply): AbortSignal {
  const closed = new AbortController();
  reply.raw.once('close', () => closed.abort());
  return closed.signal;
}
