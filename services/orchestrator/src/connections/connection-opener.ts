import { Inject, Injectable } from '@nestjs/common';
import { Connections } from '#engine';
import type { Connection, ConnectorRegistry } from '#model';
import { CONNECTORS } from '../tokens.js';

/** Opens connections with this server's connectors, so that callers need not know the connector registry. */
@Injectable()
export class ConnectionOpener {
  constructor(@Inject(CONNECTORS) readonly connectors: ConnectorRegistry) {}

  /** Nothing connects until a session is asked for. Sessions end when `signal` aborts. */
  open(configs: Record<string, Connection>, signal?: AbortSignal): Connections {
    return new Connections(this.connectors, configs, signal);
  }
}
