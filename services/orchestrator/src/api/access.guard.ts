import { timingSafeEqual } from 'node:crypto';
import { type CanActivate, type ExecutionContext, HttpStatus, Inject, Injectable } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { FastifyReply } from 'fastify';
import { ApiTokens, type Caller, digestOfToken, TOKEN_ROLES, type TokenRole } from '#metadata';
import { AuditRecorder } from '../audit/audit-recorder.js';
import { type OrchestratorSettings, SETTINGS } from '../tokens.js';
import { type ApiRequest, CHANGES_NOTHING, NEEDED_ROLE } from './access.js';
import { Problem } from './problem.js';
import { RateLimit } from './rate-limit.js';

/** The name of a stored token has no capitals, so no stored token can be mistaken for this one. */
const BUILT_IN: Caller = { name: 'MILLRACE_API_TOKEN', role: 'admin' };

/** Authenticates, rate-limits, audits and authorizes every request to the API. */
@Injectable()
export class AccessGuard implements CanActivate {
  constructor(
    @Inject(SETTINGS) private readonly settings: OrchestratorSettings,
    private readonly reflector: Reflector,
    private readonly tokens: ApiTokens,
    private readonly rateLimit: RateLimit,
    private readonly audit: AuditRecorder,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<ApiRequest>();
    const reply = context.switchToHttp().getResponse<FastifyReply>();
    const marked = <T>(key: symbol): T | undefined =>
      this.reflector.getAllAndOverride(key, [context.getHandler(), context.getClass()]);

    const token = /^Bearer +(\S+)$/i.exec(request.headers.authorization ?? '')?.[1];
    const found = token === undefined ? null : await this.callerOf(token);
    const caller = found === 'expired' ? null : found;
    // Tokens and addresses are counted separately, so that strangers behind the same proxy cannot use up a token's
    // limit.
    await this.rateLimit.count(caller ? `token ${caller.name}` : `address ${request.ip}`, reply);
    if (!caller) {
      const fault = found === 'expired' ? 'the API token has expired' : 'the API token is wrong or revoked';
      const detail = token === undefined ? 'send "Authorization: Bearer" and the API token' : fault;
      throw new Problem(HttpStatus.UNAUTHORIZED, detail);
    }
    request.caller = caller;

    const reads = request.method === 'GET' || request.method === 'HEAD';
    if (!reads && !marked(CHANGES_NOTHING)) await this.audit.begin(request, caller);
    const needed = marked<TokenRole>(NEEDED_ROLE) ?? (reads ? 'viewer' : 'admin');
    if (TOKEN_ROLES.indexOf(caller.role) >= TOKEN_ROLES.indexOf(needed)) return true;
    throw new Problem(
      HttpStatus.FORBIDDEN,
      `this needs the role ${needed}, and token "${caller.name}" has ${caller.role}`,
    );
  }

  private async callerOf(token: string): Promise<Caller | 'expired' | null> {
    // Digests all have the same length, so comparing them does not reveal the length of the token.
    const digest = (text: string): Buffer => Buffer.from(digestOfToken(text));
    const isBuiltIn = timingSafeEqual(digest(token), digest(this.settings.MILLRACE_API_TOKEN));
    return isBuiltIn ? BUILT_IN : this.tokens.callerOf(token);
  }
}
