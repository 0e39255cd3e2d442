import { z } from 'zod';

const listedStateSchema = z.object({
  mapping: z.string(),
  connection: z.string().describe("The target's"),
  table: z.string(),
  watermark: z.string().nullable(),
  slot: z.string().nullable(),
  hasMapping: z.boolean().describe('Whether a mapping of this name still loads this table'),
});

const listedSlotSchema = z.object({
  slot: z.string(),
  connection: z.string().describe("The source's"),
  lagBytes: z.number(),
  mappings: z.array(z.string()).describe('Those that read it, or used to'),
  status: z
    .enum(['in use', 'abandoned', 'other target'])
    .describe('An abandoned slot was made for one of these targets, and waits for a mapping that no longer reads it'),
});

/** What `state list --json` prints and the API returns. */
export const stateListSchema = z.object({
  states: z.array(listedStateSchema),
  slots: z.array(listedSlotSchema),
  warnings: z.array(z.string()).describe('For each connection that could not be asked'),
});

export type ListedSlot = z.infer<typeof listedSlotSchema>;
export type StateList = z.infer<typeof stateListSchema>;
