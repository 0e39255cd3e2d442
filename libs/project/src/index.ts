export * from './load-project.js';
export * from './plan-project.js';
export { escapeVariables } from './project-document.js';
export type { ProjectInput, RunFlags } from './project-input.js';
export * from './run-options.js';
export * from './run-project.js';
export * from './select-mappings.js';
export * from './shareable-connections.js';
export * from './verify-project.js';
