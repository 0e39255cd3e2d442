import { forConsole } from './advice';

const whole = new Intl.NumberFormat('en');
const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat('en');
const moment = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

const TIME_UNITS = [
  ['day', 86_400],
  ['hour', 3600],
  ['minute', 60],
] as const;

export const number = (value: number): string => whole.format(value);
export const shortNumber = (value: number): string => compact.format(value);
export const dateTime = (at: string): string => moment.format(new Date(at));
export const count = (value: number, noun: string): string => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;

export function bytes(value: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, value)) / 3));
  return `${(value / 1000 ** power).toFixed(power ? 1 : 0)} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60
    ? `${minutes} min ${Math.floor(ms / 1000) % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export function fromNow(at: string): string {
  const seconds = (Date.parse(at) - Date.now()) / 1000;
  const unit = TIME_UNITS.find(([, length]) => Math.abs(seconds) >= length);
  if (unit) return relative.format(Math.round(seconds / unit[1]), unit[0]);
  return seconds > 5 ? 'in under a minute' : 'just now';
}

/** Fits a message from the server to the console. It is capitalized, unless it begins with the name of a setting. */
export function sentence(text: string): string {
  return forConsole(text).replace(/^[a-z](?=[a-z]*( |$))/, (letter) => letter.toUpperCase());
}

/** Turns a key into a label, such as `failOnEmptySource` into "Fail on empty source". */
export function labelOf(key: string): string {
  const words = key.replaceAll('_', ' ').replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return sentence(
    words.replace(/\b(url|sql|tls|ddl|id|api|ca|xml|json|iam|cdc|scd2?|dsn|ssh|kms|sid|md5)\b/g, (word) =>
      word.toUpperCase(),
    ),
  );
}

/** Lists the first names, and counts the others. */
export function someOf(names: string[], most: number): string {
  const others = names.length > most ? ` and ${number(names.length - most)} more` : '';
  return names.slice(0, most).join(', ') + others;
}
