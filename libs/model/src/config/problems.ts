import { closest, distance } from 'fastest-levenshtein';
import { z } from 'zod';

export type ConfigPath = (string | number)[];

/** One thing wrong with a project file or a request body. Its message never repeats a value, which may be secret. */
export interface ConfigProblem {
  path: ConfigPath;
  message: string;
}

export type Checked<T> = { value: T; problems?: undefined } | { problems: ConfigProblem[] };

export function checkConfig<T>(schema: z.ZodType<T>, input: unknown): Checked<T> {
  const result = schema.safeParse(input, { reportInput: true });
  if (result.success) return { value: result.data };
  return { problems: result.error.issues.flatMap((issue) => explain(issue, schema, input)) };
}

export function showPath(path: ConfigPath): string {
  return z.core.toDotPath(path);
}

function explain(issue: z.core.$ZodIssue, root: z.ZodType, input: unknown): ConfigProblem[] {
  const path = issue.path as ConfigPath;
  switch (issue.code) {
    case 'unrecognized_keys':
      return issue.keys.map((key) => {
        const nearest = nearestKey(key, (below) => keysAt(root, input, [...path, ...below]));
        const message = nearest ? `unknown key; the nearest valid key is "${nearest}"` : 'unknown key';
        return { path: [...path, key], message };
      });
    case 'invalid_type':
      return [{ path, message: issue.input === undefined ? 'is required' : issue.message.replace(/^[^:]*: /, '') }];
    case 'invalid_value':
      return [{ path, message: `must be one of: ${[...new Set(issue.values.map(String))].join(', ')}` }];
    case 'invalid_union': {
      const options = 'options' in issue ? issue.options : undefined;
      return [{ path, message: options ? `must be one of: ${options.join(', ')}` : issue.message }];
    }
    case 'too_big':
    case 'too_small':
      return [{ path, message: /^Too (big|small): /.test(issue.message) ? whyOutOfRange(issue) : issue.message }];
    case 'invalid_key':
      return issue.issues.map(({ message }) => ({ path, message: `this name ${message}` }));
    default:
      return [{ path, message: issue.message }];
  }
}

function whyOutOfRange(issue: z.core.$ZodIssueTooBig | z.core.$ZodIssueTooSmall): string {
  const [limit, inclusive, exclusive] =
    issue.code === 'too_big' ? [issue.maximum, 'at most', 'less than'] : [issue.minimum, 'at least', 'more than'];
  const bound = `${issue.inclusive === false ? exclusive : inclusive} ${limit}`;
  if (issue.origin !== 'string' && issue.origin !== 'array') return `must be ${bound}`;
  if (bound === 'at least 1') return 'must not be empty';
  return `must have ${bound} ${issue.origin === 'string' ? 'characters' : 'items'}`;
}

/** Suggests a valid key. One that is not a one-letter typo may belong a level down, as `timeout` does in `options`. */
function nearestKey(key: string, keysBelow: (path: ConfigPath) => string[]): string | undefined {
  const valid = keysBelow([]);
  if (valid.length === 0) return undefined;
  const alike = closest(key, valid);
  const owner = distance(key, alike) > 1 ? valid.find((name) => keysBelow([name]).includes(key)) : undefined;
  return owner ? `${owner}.${key}` : alike;
}

function keysAt(schema: z.core.$ZodType | undefined, value: unknown, path: ConfigPath): string[] {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault) return keysAt(schema.unwrap(), value, path);
  const fields = (value ?? {}) as Record<string | number, unknown>;
  if (schema instanceof z.ZodUnion) {
    const objects = schema.options.filter((option) => option instanceof z.ZodObject);
    const chosen = objects.find(({ shape }) => (shape.type as z.ZodLiteral | undefined)?.value === fields.type);
    return keysAt(chosen, value, path);
  }
  const [step, ...rest] = path;
  if (step === undefined) return schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
  if (schema instanceof z.ZodArray) return keysAt(schema.element, fields[step], rest);
  if (schema instanceof z.ZodRecord) return keysAt(schema.valueType, fields[step], rest);
  return schema instanceof z.ZodObject ? keysAt((schema.shape as z.ZodRawShape)[step], fields[step], rest) : [];
}

/** A rule about settings, which is broken if `found` is truthy. The path has dots between its parts. */
export type SettingRule = [path: string, found: unknown, message: string];

export function problemsOf(rules: SettingRule[]): ConfigProblem[] {
  return rules.flatMap(([path, found, message]) => {
    const steps = path.split('.').flatMap<string | number>((step) => (/^\d+$/.test(step) ? Number(step) : step || []));
    return found ? [{ path: steps, message }] : [];
  });
}
