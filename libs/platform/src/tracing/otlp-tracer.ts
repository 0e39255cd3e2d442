import { hostname } from 'node:os';
import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { OTLPTraceExporter as JsonExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Logger } from 'pino';
import type { Role } from '../settings.js';
import { VERSION } from '../version.js';
import type { TraceProtocol } from './trace-settings.js';
import { parseTraceparent, type Span, type SpanStart, traceparentOf, type Tracer } from './tracer.js';

const KINDS = { server: SpanKind.SERVER, consumer: SpanKind.CONSUMER, internal: SpanKind.INTERNAL };

// An export in progress delays a stopping process, so this is shorter than the SDK's default of ten seconds.
const SEND_LIMIT_MS = 3_000;

/** Sends spans to a collector. Nothing is instrumented automatically, so no statement or URL can get into one. */
export class OtlpTracer implements Tracer {
  private readonly provider: BasicTracerProvider;

  constructor(role: Role, protocol: TraceProtocol, log: Logger) {
    const own = resourceFromAttributes({
      'service.name': `millrace-${role}`,
      'service.version': VERSION,
      'host.name': hostname(),
      'process.pid': process.pid,
    });
    const { OTEL_EXPORTER_OTLP_TIMEOUT, OTEL_EXPORTER_OTLP_TRACES_TIMEOUT } = process.env;
    const options =
      OTEL_EXPORTER_OTLP_TIMEOUT || OTEL_EXPORTER_OTLP_TRACES_TIMEOUT ? {} : { timeoutMillis: SEND_LIMIT_MS };
    const exporter = protocol === 'http/json' ? new JsonExporter(options) : new ProtobufExporter(options);
    this.provider = new BasicTracerProvider({
      // Only the environment detector is used, because the cloud detectors would contact metadata services.
      resource: defaultResource()
        .merge(own)
        .merge(detectResources({ detectors: [envDetector] })),
      spanProcessors: [new BatchSpanProcessor(loggingLosses(exporter, log))],
    });
  }

  start(name: string, { kind, parent, attributes }: SpanStart): Span {
    const above = parseTraceparent(parent);
    const context = above ? trace.setSpanContext(ROOT_CONTEXT, { ...above, isRemote: true }) : ROOT_CONTEXT;
    const span = this.provider.getTracer('millrace').startSpan(name, { kind: KINDS[kind], attributes }, context);
    return {
      traceparent: traceparentOf(span.spanContext()),
      note: (event, details) => void span.addEvent(event, details),
      end(details = {}, errorCode) {
        span.setAttributes(details);
        if (errorCode) span.setAttribute('error.type', errorCode).setStatus({ code: SpanStatusCode.ERROR });
        span.end();
      },
    };
  }

  stop(): Promise<void> {
    // Shutdown fails if spans were lost, which has already been logged.
    return this.provider.shutdown().catch(() => undefined);
  }
}

function loggingLosses(exporter: SpanExporter, log: Logger): SpanExporter {
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error) log.warn({ spans: spans.length, error: result.error }, 'cannot send spans');
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
