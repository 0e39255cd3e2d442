import { z } from 'zod';
import { commonFields, textSchema } from './fields.js';

export const databaseFields = {
  workSchema: textSchema.optional().describe("Holds work and state tables; by default the target table's schema"),
  maxConnections: z.int().min(1).optional().describe('The most sessions that are open on it at once'),
};

export function urlSchema(...prefixes: string[]): z.ZodOptional<z.ZodString> {
  return textSchema
    .regex(new RegExp(`^(${prefixes.join('|')})`), `must begin with ${prefixes.join(' or ')}`)
    .optional()
    .describe(`Begins with ${prefixes[0]}. The parts given beside it take precedence`);
}

export const serverFields = {
  host: textSchema.optional(),
  port: z.int().min(1).max(65535).optional(),
  database: textSchema.optional(),
  user: textSchema.optional(),
  password: z.string().optional(),
  tls: z
    .strictObject({
      mode: z.enum(['disable', 'require', 'verify-full']).optional().describe('Default verify-full'),
      ca: textSchema.optional().describe('PEM text'),
      cert: textSchema.optional().describe('PEM text'),
      key: textSchema.optional().describe('PEM text'),
    })
    .optional()
    .describe('By default a server on another machine must show a trusted certificate'),
  ...databaseFields,
  ...commonFields,
};

export const hasAddress = ({ url, host }: { url?: string; host?: string }): boolean =>
  url !== undefined || host !== undefined;
export const NO_ADDRESS = 'needs "url" or "host"';
