import { z } from 'zod';
import { checkSettings } from '../settings.js';

const endpoint = z
  .string()
  .refine((text) => /^https?:$/.test(URL.parse(text)?.protocol ?? ''), 'must be an http:// or https:// URL');
const protocol = z.enum(['http/protobuf', 'http/json']);
const SAMPLERS = ['always_on', 'always_off', 'traceidratio'].flatMap((name) => [name, `parentbased_${name}`]);

// The SDK reads these settings itself, but silently replaces a wrong value with its default, so they are checked here.
const schema = z.object({
  OTEL_TRACES_EXPORTER: z.enum(['otlp', 'none']).optional(),
  OTEL_EXPORTER_OTLP_ENDPOINT: endpoint.optional(),
  OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: endpoint.optional(),
  OTEL_EXPORTER_OTLP_PROTOCOL: protocol.default('http/protobuf'),
  OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: protocol.optional(),
  OTEL_TRACES_SAMPLER: z.enum(SAMPLERS).optional(),
  OTEL_TRACES_SAMPLER_ARG: z
    .string()
    .refine((text) => Number(text) >= 0 && Number(text) <= 1, 'must be a number from 0 to 1')
    .optional(),
});

export type TraceProtocol = z.infer<typeof protocol>;

/** How spans are to be sent, or null if the settings ask for none. */
export function readTraceProtocol(env: NodeJS.ProcessEnv): TraceProtocol | null {
  const asked = env.OTEL_TRACES_EXPORTER || env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT;
  if (!asked || env.OTEL_TRACES_EXPORTER === 'none' || env.OTEL_SDK_DISABLED?.toLowerCase() === 'true') return null;
  // The general protocol is ignored if traces have their own, since other programs may set it to gRPC for metrics.
  const overridden = env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL && { OTEL_EXPORTER_OTLP_PROTOCOL: undefined };
  const settings = checkSettings(schema, { ...env, ...overridden });
  return settings.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL ?? settings.OTEL_EXPORTER_OTLP_PROTOCOL;
}
