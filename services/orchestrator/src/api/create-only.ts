import { HttpStatus } from '@nestjs/common';
import { ApiHeader } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Problem } from './problem.js';

/** Describes the header with which a PUT creates, and never replaces. */
export function AcceptsIfNoneMatch(): MethodDecorator {
  return ApiHeader({ name: 'If-None-Match', required: false, description: 'With *, a name that is taken gets 412' });
}

export function isCreateOnly({ request }: FastifyReply): boolean {
  return request.headers['if-none-match'] === '*';
}

export function takenProblem(what: string, name: string): Problem {
  return new Problem(HttpStatus.PRECONDITION_FAILED, `there is already a ${what} "${name}"`);
}
