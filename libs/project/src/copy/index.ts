export * from './copy-request.js';
export * from './cut-over.js';
export * from './prepare-copy.js';
export * from './run-copy.js';
export * from './saved-copy.js';
export * from './survey-copy.js';
export { forEveryTable } from './survey-tables.js';
