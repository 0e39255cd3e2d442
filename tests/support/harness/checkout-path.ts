import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

// Found through package.json so that it also holds for a compiled copy of this file.
const checkout = dirname(createRequire(import.meta.url).resolve('#package'));

export function checkoutPath(...segments: string[]): string {
  return join(checkout, ...segments);
}
