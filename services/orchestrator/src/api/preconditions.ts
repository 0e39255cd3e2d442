import { hash } from 'node:crypto';
import { applyDecorators, HttpStatus } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Problem } from './problem.js';
import { leavesOf } from './settings-diff.js';

/** What a request expects of the stored connection, mapping or workflow. */
export interface Preconditions {
  createOnly?: boolean;
  /** The ETags of which it must have one, or `*` for any. */
  versions?: string[];
}

export function AcceptsPreconditions(): MethodDecorator {
  return applyDecorators(
    ApiHeader({ name: 'If-None-Match', required: false, description: 'With *, a name that is taken gets 412' }),
    ApiHeader({
      name: 'If-Match',
      required: false,
      description: 'The ETag of an earlier reply. If it has been changed or deleted since, the request gets 412',
    }),
  );
}

export function preconditionsOf({ request: { headers } }: FastifyReply): Preconditions {
  // A proxy that compresses a reply marks its ETag as weak.
  const versions = headers['if-match']?.split(',').map((tag) => tag.trim().replace(/^W\//, ''));
  return { createOnly: headers['if-none-match'] === '*', versions };
}

/** `shown` is the stored definition as a reply shows it, or null if there is none. */
export function requirePreconditions(
  { createOnly, versions }: Preconditions,
  kind: string,
  name: string,
  shown: object | null,
): void {
  const refuse = (detail: string): Problem => new Problem(HttpStatus.PRECONDITION_FAILED, detail);
  if (shown && createOnly) throw refuse(`there is already a ${kind} "${name}"`);
  if (!versions) return;
  if (!shown) throw refuse(`${kind} "${name}" has been deleted or renamed since it was read`);
  if (!versions.includes('*') && !versions.includes(versionOf(shown))) {
    throw refuse(`${kind} "${name}" has been changed since it was read`);
  }
}

/** Sets the reply's ETag, and returns its body. */
export function withVersion<T extends object>(reply: FastifyReply, shown: T): T {
  reply.header('ETag', versionOf(shown));
  return shown;
}

/** Only what is shown is hashed, so that an ETag is no help in guessing a secret. */
function versionOf(shown: object): string {
  const leaves = [...leavesOf(shown)].map((leaf) => JSON.stringify(leaf)).sort();
  return `"${hash('sha256', leaves.join()).slice(0, 32)}"`;
}
