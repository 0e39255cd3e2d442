import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface CollectedSpan {
  traceId: string;
  spanId: string;
  parentSpanId?: string;
  name: string;
  failed: boolean;
  events: string[];
  /** With those of its process. */
  attributes: Record<string, unknown>;
}

const valuesOf = (attributes) => Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** Takes OTLP over HTTP, and understands its JSON form. */
export class SpanCollector {
  url = '';
  readonly requests: { type?: string; authorization?: string; body: Buffer }[] = [];

  private readonly server = createServer(async (request, response) => {
    const { 'content-type': type, authorization } = request.headers;
    if (request.url !== '/v1/traces') return void response.writeHead(404).end();
    this.requests.push({ type, authorization, body: await buffer(request) });
    response.end();
  });

  static async start(): Promise<SpanCollector> {
    const collector = new SpanCollector();
    await once(collector.server.listen(0, '127.0.0.1'), 'listening');
    collector.url = `http://127.0.0.1:${(collector.server.address() as AddressInfo).port}`;
    return collector;
  }

  spans(): CollectedSpan[] {
    return this.requests
      .filter(({ type }) => type === 'application/json')
      .flatMap(({ body }) => JSON.parse(body.toString()).resourceSpans)
      .flatMap(({ resource, scopeSpans }) =>
        scopeSpans
          .flatMap(({ spans }) => spans)
          .map((span) => ({
            ...span,
            failed: span.status.code === 2,
            events: span.events.map(({ name }) => name),
            attributes: valuesOf([...resource.attributes, ...span.attributes]),
          })),
      );
  }

  /** For each span of the trace, the names from the topmost span that has arrived down to it. Sorted. */
  paths(traceId: string): string[] {
    const spans = this.spans().filter((span) => span.traceId === traceId);
    const pathOf = ({ name, parentSpanId }: CollectedSpan): string => {
      const parent = spans.find(({ spanId }) => spanId === parentSpanId);
      return parent ? `${pathOf(parent)} > ${name}` : name;
    };
    return spans.map(pathOf).sort();
  }

  close(): void {
    this.server.close();
    this.server.closeAllConnections();
  }
}
