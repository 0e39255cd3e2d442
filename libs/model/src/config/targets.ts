import { z } from 'zod';
import { textSchema } from './fields.js';
import { loadSettings, targetSchema } from './mapping-settings.js';

const { load, ifExists, ifNotExists, scd, key, columns, onlyListedColumns } = loadSettings;
const { rejects, preSql, postSql, templates, options } = loadSettings;

const ownSettings = {
  ...{ load, ifExists, ifNotExists, scd, key, columns, onlyListedColumns },
  ...{ rejects, preSql, postSql, templates, options },
  filter: textSchema.optional().describe('A SQL condition: only these rows go to this target'),
};

export const targetsSchema = z
  .array(targetSchema.extend(ownSettings))
  .min(1)
  .max(50)
  .describe("Loaded in this order, from one extraction. What one does not set is the mapping's");

export type ListedTarget = z.infer<typeof targetsSchema>[number];

/** Splits an item of `targets` into the target itself and the mapping settings that it overrides. */
export function splitTarget(listed: ListedTarget): {
  target: z.infer<typeof targetSchema>;
  settings: Pick<ListedTarget, keyof typeof ownSettings>;
} {
  const part = (own: boolean): object =>
    Object.fromEntries(Object.entries(listed).filter(([field]) => field in ownSettings === own));
  return { target: { ...part(false), connection: listed.connection }, settings: part(true) };
}
