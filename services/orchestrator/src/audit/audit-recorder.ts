import { Injectable } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { AuditLog, type Caller, hideTokens } from '#metadata';
import { Telemetry } from '#platform';
import type { ApiRequest } from '../api/access.js';

/** Writes the audit log. It records no body, query or header of a request, since those can contain secrets. */
@Injectable()
export class AuditRecorder {
  private readonly entries = new WeakMap<FastifyRequest, string>();

  constructor(
    private readonly log: AuditLog,
    private readonly telemetry: Telemetry,
    { httpAdapter }: HttpAdapterHost,
  ) {
    httpAdapter.getInstance<FastifyInstance>().addHook('onSend', (_request, reply) => this.finish(reply));
  }

  /** Writes the entry before the change is made, so that no change goes unrecorded even if the process then dies. */
  async begin(request: FastifyRequest, { name: actor }: Caller): Promise<void> {
    const { ip: address = '', method, url } = request;
    const path = hideTokens(url.replace(/\?.*/s, ''));
    this.entries.set(request, await this.log.begin({ actor, address, method, path }));
  }

  private async finish(reply: FastifyReply): Promise<void> {
    const id = this.entries.get(reply.request);
    if (id === undefined) return;
    const location = reply.getHeader('location')?.toString() ?? null;
    const { summary } = reply.request as ApiRequest;
    // The change has been made, so its reply goes out whatever happens here.
    await this.log
      .finish(id, { status: reply.statusCode, location, summary: summary === undefined ? null : hideTokens(summary) })
      .catch((error: unknown) => this.telemetry.log.warn({ entry: id, error }, 'an audit entry has no status'));
  }
}
