import { labelOf, sentence } from '../ui/format';
import type { JsonSchema } from './json-schema';

/** Turns a path into the words of the form, such as `resources[0].paging.size` into "Resources 1 › Paging › Size". */
export function labelOfPath(path: string): string {
  return path
    .replace(/\[(\d+)\]/g, (_, index: string) => ` ${Number(index) + 1}`)
    .split('.')
    .map(labelOf)
    .join(' › ');
}

/** Rewords a message about a setting, which the server writes for those who edit JSON or YAML. */
export function inFormWords(message: string, schema: JsonSchema): string {
  const text = message
    .replace(/^holds \*+ in place of a secret; send the secret itself/, 'enter the secret again')
    .replace(/, since "(.+)" has changed$/, (_, path: string) => `, since ${labelOfPath(path)} has changed`)
    .replace(/"(\w+)"/g, (quoted, key: string) =>
      message.startsWith('needs') && key in (schema.properties ?? {}) ? labelOf(key) : quoted,
    );
  return sentence(text);
}
