/** Attributes are ids, names, codes and counts. They never include an error message, which may quote a row. */
export type SpanAttributes = Record<string, string | number>;

export interface SpanStart {
  kind: 'server' | 'consumer' | 'internal';
  /** A W3C `traceparent`. Without a valid one, the span begins a trace. */
  parent?: string | null;
  attributes?: SpanAttributes;
}

export interface Span {
  /** The value to pass as the parent of child spans, in any process. */
  readonly traceparent: string | undefined;
  note(event: string, attributes?: SpanAttributes): void;
  /** Ends the span, as failed if an error code is given. A span is sent only once it has ended. */
  end(attributes?: SpanAttributes, errorCode?: string): void;
}

/** Parent spans are passed explicitly, because on Node 20 an ambient context slows every promise. */
export interface Tracer {
  start(name: string, start: SpanStart): Span;
  /** Sends the spans that are still waiting. */
  stop(): Promise<void>;
}

// The pattern allows trailing fields, which later versions of the W3C format may add.
const TRACEPARENT = /^(?!ff)([\da-f]{2})-(?!0{32})([\da-f]{32})-(?!0{16})([\da-f]{16})-([\da-f]{2})(-.*)?$/;

interface TraceContext {
  traceId: string;
  spanId: string;
  traceFlags: number;
}

export function parseTraceparent(text?: string | null): TraceContext | null {
  const [, version, traceId, spanId, flags, more] = TRACEPARENT.exec(text ?? '') ?? [];
  if (!traceId || !spanId || !flags || (version === '00' && more)) return null;
  return { traceId, spanId, traceFlags: parseInt(flags, 16) };
}

export function traceparentOf({ traceId, spanId, traceFlags }: TraceContext): string {
  return `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`;
}

/** Returns the log field that links a log line to its trace. */
export function traceField({ traceparent }: Span): { traceId?: string } {
  return { traceId: parseTraceparent(traceparent)?.traceId };
}

/** Records nothing, but hands the caller's trace on, to the logs and to processes that do record. */
export const NO_TRACER: Tracer = {
  start(_name, { parent }) {
    const context = parseTraceparent(parent);
    return { traceparent: context ? traceparentOf(context) : undefined, note: () => undefined, end: () => undefined };
  },
  stop: () => Promise.resolve(),
};
