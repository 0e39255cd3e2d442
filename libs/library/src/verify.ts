import { z } from 'zod';
import type { Plugin } from '#connectors/load';
import type { Verification } from '#model';
import { loadProject, verifyProject } from '#project';
import type { ProjectInput } from '#project/input';
import { NAMES, requireOptions, SIGNAL } from './options.js';

export interface VerifyOptions {
  /** The names of mappings or workflows. By default all mappings are compared. */
  names?: string[];
  /** Mends the rows that differ, then compares again. */
  repair?: boolean;
  signal?: AbortSignal;
}

/** What `millrace verify --json` prints. A comparison that differs or fails says so in its `status`. */
export async function verify<const Plugins extends Plugin = never>(
  project: string | ProjectInput<Plugins>,
  options: VerifyOptions = {},
): Promise<Verification[]> {
  requireOptions(options, { ...NAMES, ...SIGNAL, repair: z.boolean().optional() });
  const { names = [], repair, signal = new AbortController().signal } = options;
  const results: Verification[] = [];
  for await (const result of verifyProject(await loadProject(project), names, { repair, cancel: signal })) {
    results.push(result);
  }
  return results;
}
