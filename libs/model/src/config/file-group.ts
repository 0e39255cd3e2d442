import { z } from 'zod';
import { textSchema } from './fields.js';

/** Converts a pattern to JavaScript's notation. It accepts backslashes doubled for YAML, and Python's named groups. */
export function groupPatternOf(pattern: string): string {
  return pattern.replace(/\\\\(?=[dDwWsS.])/g, '\\').replace(/(?<!\\)\(\?P</g, '(?<');
}

/** Returns the name of each capture group in order, or undefined for a group without one. */
function namesIn(pattern: string): (string | undefined)[] {
  const openings = groupPatternOf(pattern).matchAll(/\\.|\[(?:\\.|[^\]\\])*\]|(\()(?:\?<([^=!>][^>]*)>|(?!\?))/gs);
  return [...openings].flatMap(([, opens, name]) => (opens ? [name] : []));
}

/** Returns a column name for each capture group. */
export function capturedColumnsOf({ pattern, columns = [] }: FileGroup): string[] {
  return namesIn(pattern).map((name, index) => columns[index] ?? name ?? `group${index + 1}`);
}

export const fileGroupSchema = z
  .strictObject({
    pattern: textSchema.max(1000).describe('A regular expression, matched at the end of a name without its extension'),
    columns: z.array(textSchema).optional().describe('A name for each capture group'),
  })
  .superRefine(({ pattern, columns = [] }, context) => {
    try {
      new RegExp(groupPatternOf(pattern));
    } catch (error) {
      return context.addIssue({ code: 'custom', path: ['pattern'], message: (error as SyntaxError).message });
    }
    const groups = namesIn(pattern).length;
    if (columns.length <= groups) return;
    const message = `has ${columns.length} names, but the pattern's capture groups are ${groups}`;
    context.addIssue({ code: 'custom', path: ['columns'], message });
  });

export type FileGroup = z.infer<typeof fileGroupSchema>;
