export { z } from 'zod';
export { type ConnectionWith, localPath, secret, withSecretsIn } from '#model';
export * from './define-connector.js';
