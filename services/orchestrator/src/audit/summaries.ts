import { createParamDecorator, type ExecutionContext } from '@nestjs/common';
import { type RunOptions, showPath } from '#model';
import type { ApiRequest } from '../api/access.js';
import { changedPaths } from '../api/settings-diff.js';

const MOST_NAMED = 12;

/** Says in the audit log what a request has done. The text must hold no value of a setting or of a row. */
export type Summarize = (summary: string) => void;

export const AuditSummary = createParamDecorator((_: unknown, context: ExecutionContext): Summarize => {
  const request = context.switchToHttp().getRequest<ApiRequest>();
  return (summary) => void (request.summary = summary);
});

/** Names the settings that a save has changed. */
export function summaryOfSave(kind: string, name: string, before: object | null, after: object): string {
  if (!before) return `created ${kind} "${name}"`;
  const changed = new Set(changedPaths(before, after).map((path) => showPath(path.slice(0, 3))));
  return changed.size === 0
    ? `saved ${kind} "${name}" unchanged`
    : `changed ${listed([...changed])} of ${kind} "${name}"`;
}

/** Says what runs with these options do to their targets, as a clause to append. */
export function summaryOfOptions(runs: { mapping: string; options: RunOptions }[]): string {
  const clause = (option: keyof RunOptions, action: string): string[] => {
    const names = runs.flatMap(({ mapping, options }) => (options[option] ? `"${mapping}"` : []));
    return names.length > 0 ? [`${action} of ${listed(names)}`] : [];
  };
  const clauses = [
    ...clause('recreateTarget', 'drop and recreate the target'),
    ...clause('truncateTarget', 'empty the target'),
    ...clause('range', 'load again a range'),
  ];
  return clauses.length > 0 ? `, to ${clauses.join(' and ')}` : '';
}

export function listed(names: string[]): string {
  const rest = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  return names.slice(0, MOST_NAMED).join(', ') + rest;
}
