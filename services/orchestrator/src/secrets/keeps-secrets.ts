import {
  applyDecorators,
  type CallHandler,
  type ExecutionContext,
  Inject,
  Injectable,
  type NestInterceptor,
  SetMetadata,
  UseInterceptors,
} from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { FastifyRequest } from 'fastify';
import { Catalog } from '#metadata';
import {
  type Connection,
  connectorOf,
  type ConnectorRegistry,
  HIDDEN,
  hideSecrets,
  mappingSchema,
  resourceNameSchema,
  settingsOf,
  showPath,
  workflowSchema,
} from '#model';
import { preconditionsOf, requirePreconditions } from '../api/preconditions.js';
import { isObject } from '../api/settings-diff.js';
import { CONNECTORS } from '../tokens.js';
import { requireRealSecrets } from './real-secrets.js';
import { changedPlaceOf, withStoredSecrets } from './stored-secrets.js';

const KIND = Symbol('KeepsSecrets');

/** A `draft` is a mapping that is only checked, and so may still lack secrets. */
type Kind = 'connection' | 'mapping or workflow' | 'draft';
type Check = (noun: string, shown: object | null) => void;
type Body = Record<string, unknown>;

/**
 * Lets a route's body hold the marker of a hidden secret, which stands for the stored one. The definition is named in
 * the URL or in the body. This happens before the body is checked, since the marker is no valid URL or key.
 */
export function KeepsSecrets(kind: Kind): MethodDecorator {
  return applyDecorators(SetMetadata(KIND, kind), UseInterceptors(SecretKeeper));
}

@Injectable()
export class SecretKeeper implements NestInterceptor {
  constructor(
    private readonly reflector: Reflector,
    private readonly catalog: Catalog,
    @Inject(CONNECTORS) private readonly connectors: ConnectorRegistry,
  ) {}

  async intercept(context: ExecutionContext, next: CallHandler): Promise<ReturnType<CallHandler['handle']>> {
    const request = context.switchToHttp().getRequest<FastifyRequest<{ Params: { name?: string } }>>();
    const { body, params } = request;
    if (isObject(body) && JSON.stringify(body).includes(HIDDEN)) {
      const name = resourceNameSchema.safeParse(params.name ?? body.name).data ?? '';
      const kind = this.reflector.get<Kind>(KIND, context.getHandler());
      // A stale edit is reported as that, and not as one that lacks a secret.
      const { versions } = preconditionsOf(context.switchToHttp().getResponse());
      const requireCurrent: Check = (noun, shown) => requirePreconditions({ versions }, noun, name, shown);
      request.body = await (kind === 'connection'
        ? this.ofConnection(name, body, requireCurrent)
        : this.ofMapping(name, body, kind, requireCurrent));
    }
    return next.handle();
  }

  private async ofConnection(name: string, body: Body, requireCurrent: Check): Promise<Body> {
    const connector = connectorOf(this.connectors, body as Connection);
    if (!connector) return body;
    const stored = await this.catalog.read((view) => view.connection(name));
    requireCurrent('connection', stored && { name, ...hideSecrets(settingsOf(this.connectors, stored), stored) });
    const edited = stored ? withStoredSecrets(connector.settings, body, stored) : body;
    const moved = stored && changedPlaceOf(connector, stored, edited);
    const kept = moved ? body : edited;
    requireRealSecrets(connector.settings, kept, moved ? `"${showPath(moved)}" has changed` : undefined);
    return kept;
  }

  /**
   * A mask's secret is sent nowhere, and a receiver's URL is its own place, so any edit keeps them. A workflow's only
   * secrets are those of `notify`, which is the same in a mapping.
   */
  private async ofMapping(name: string, body: Body, kind: Kind, requireCurrent: Check): Promise<Body> {
    const stored = await this.catalog.read(async (view) => (await view.mapping(name)) ?? view.workflow(name));
    requireCurrent('definition', stored && hideSecrets('source' in stored ? mappingSchema : workflowSchema, stored));
    const edited = stored ? withStoredSecrets(mappingSchema, body, stored) : body;
    if (kind !== 'draft') requireRealSecrets(mappingSchema, edited);
    return edited;
  }
}
