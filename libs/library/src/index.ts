// The package's main entry: the commands as functions, which print nothing.
export { plan, type PlanOptions } from './plan.js';
export { run, type RunOptions } from './run.js';
export { verify, type VerifyOptions } from './verify.js';

export type { Plugin } from '#connectors/load';
export { type ErrorCode, MillraceError, type Preview, type Run, type Verification } from '#model';
export type { ProjectInput } from '#project/input';
