import { z } from 'zod';
import { annotationFields, textSchema } from './fields.js';
import { type SecretSyntax, type SettingAnnotations, withSecretsIn } from './setting-annotations.js';

/** The settings that every connection has, beside its `type` and its connector's own. */
export const commonFields = {
  usage: z.enum(['source', 'target', 'both']).optional().describe('What mappings may use it as; default both'),
  locked: z.boolean().optional().describe('On a server, refuses edits until it is set to false'),
  ...annotationFields,
};

/** A connection whose connector has these settings. */
export type ConnectionWith<Settings extends z.ZodType> = z.output<Settings> &
  z.output<z.ZodObject<typeof commonFields>> & { type: string };

/** A connector may include these among its settings, and the engine then acts on them. */
export const sessionFields = {
  workSchema: textSchema.optional().describe("Holds work and state tables; by default the target table's schema"),
  maxConnections: z.int().min(1).optional().describe('The most sessions that are open on it at once'),
};

/** A connection of any type. Only its connector knows the other settings. */
export type Connection = ConnectionWith<z.ZodObject<typeof sessionFields>> & { [setting: string]: unknown };

/** Returns the schema of an optional URL with one of these prefixes. Its password and secret parameters are hidden. */
export function urlSchema(prefixes: string[], syntax: SecretSyntax = 'url'): z.ZodOptional<z.ZodString> {
  const url = textSchema.regex(new RegExp(`^(${prefixes.join('|')})`), `must begin with ${prefixes.join(' or ')}`);
  return withSecretsIn(syntax, url)
    .optional()
    .describe(`Begins with ${prefixes[0]}. The parts given beside it take precedence`);
}

/** Whether a `path` is somewhere other than on this machine. */
export function isUrl(path: string): boolean {
  return /^[a-z][a-z\d+.-]+:\/\//i.test(path);
}

/** Whether a setting names a file or a folder on this machine. */
export function isLocalPath(text: string, { 'x-path': kind }: SettingAnnotations): boolean {
  return kind === 'local' || (kind === 'local-or-url' && !isUrl(text));
}
