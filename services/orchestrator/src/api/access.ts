import { createParamDecorator, type ExecutionContext, SetMetadata } from '@nestjs/common';
import type { FastifyRequest } from 'fastify';
import type { Caller, TokenRole } from '#metadata';

export const NEEDED_ROLE = Symbol('NeededRole');
export const CHANGES_NOTHING = Symbol('ChangesNothing');

export type ApiRequest = FastifyRequest & {
  caller?: Caller;
  /** What the request has done, for the audit log. */
  summary?: string;
};

/** The least role for a route. Without this, GET needs viewer and every other method admin. */
export function Needs(role: TokenRole): MethodDecorator & ClassDecorator {
  return SetMetadata(NEEDED_ROLE, role);
}

/** Keeps a route out of the audit log, where every method but GET otherwise goes. */
export function ChangesNothing(): MethodDecorator {
  return SetMetadata(CHANGES_NOTHING, true);
}

export const CurrentCaller = createParamDecorator(
  (_: unknown, context: ExecutionContext) => context.switchToHttp().getRequest<ApiRequest>().caller,
);
