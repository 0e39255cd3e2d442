import { createHash } from 'node:crypto';
import { parse, stringify } from 'lossless-json';
import { MillraceError } from '#connector-api';
import { type JsonRecord, JsonSplitter, recordOrBadLine, type Reply } from '#connector-api/web';
import { entriesIn, isObject, scalarText, valueAt } from './json-paths.js';
import { cutShort, type ReplySettings, textOfReply } from './reply-text.js';
import { messageIn } from './rest-client.js';
import type { Resource } from './settings.js';

/** What is known of a page once its records have been read. */
export interface Page extends Pick<Reply, 'url' | 'status' | 'headers'> {
  /** The reply without its records. Numbers are `LosslessNumber`s. */
  envelope: unknown;
  count: number;
  last?: JsonRecord;
  /** A hash of the records. */
  digest: string;
}

const LONGEST_ENVELOPE = 16_000_000;
/** No reply has a list at this path, so all of it is kept as its envelope. */
const NOWHERE = ['\0'];
const ERROR_NAME = /^(err(or)?s?|err(or)?_?(code|messages?|msg))$/i;

/** Yields the records of a reply as they arrive. It fails unless the reply is whole JSON and has them where it should. */
export async function* readPage(
  reply: Reply,
  resource: Resource,
  settings: ReplySettings,
): AsyncGenerator<JsonRecord[], Page> {
  const { url, status, headers } = reply;
  const type = headers.get('content-type') ?? '';
  const isLines = /ndjson|jsonl/.test(type);
  const digest = createHash('sha256');
  const page: Page = { url, status, headers, envelope: null, count: 0, digest: '' };
  const recordsOf = (items: { text: string }[]): JsonRecord[] =>
    items.map(({ text }) => {
      const record = recordOrBadLine({ line: 0, text }, 'each record must be one');
      page.count++;
      if (!(record instanceof Map)) throw unusable(`record ${page.count} of a reply ${record.problem}`);
      digest.update(text);
      return (page.last = record);
    });

  let splitter: JsonSplitter | undefined;
  for await (const piece of textOfReply(reply, settings)) {
    const [first] = splitter ? [] : piece.trimStart();
    if (first !== undefined) {
      if (first === '<')
        throw unusable('the reply is a web page or XML, perhaps an error or a login form, and not JSON');
      if (first !== '{' && first !== '[')
        throw unusable(`the reply is not a JSON object or list${type && `, but ${type}`}`);
      const path = resource.records?.split('.') ?? (first === '[' || isLines ? [] : NOWHERE);
      splitter = Object.assign(new JsonSplitter(resource.single ? NOWHERE : path), { outline: '' });
    }
    if (!splitter) continue;
    yield recordsOf(split(splitter, piece));
    if ((splitter.outline?.length ?? 0) > LONGEST_ENVELOPE) {
      throw unusable(`a reply has over ${LONGEST_ENVELOPE / 1e6} MB beside its records; is "records" right?`);
    }
  }
  if (!splitter && status !== 204 && !isLines) throw new MillraceError('connection_failed', 'the reply is empty');
  if (splitter) yield recordsOf(split(splitter, null));
  if (splitter?.outline) {
    const envelope = (page.envelope = parsed(splitter.outline));
    const show = (problem: string): MillraceError => {
      const message = messageIn(envelope);
      return unusable(problem + (message === undefined ? '' : `; the reply says: ${settings.http.shown(message)}`));
    };
    if (reportsFailure(envelope, resource, page.count)) throw show('the service reports an error');
    const found = resource.records === undefined ? envelope : valueAt(envelope, resource.records);
    if (resource.single && isObject(found)) yield recordsOf([{ text: stringify(found) ?? '' }]);
    else if (!splitter.hasFoundList && (found !== null || !isNullItself(envelope, resource.records))) {
      throw show(whereRecordsAre(envelope, resource));
    }
  }
  return { ...page, digest: digest.digest('base64') };
}

function split(splitter: JsonSplitter, piece: string | null): { text: string }[] {
  try {
    return splitter.push(piece);
  } catch (error) {
    const { message } = MillraceError.from(error);
    // The text at which it fails is left out, since it may be a value to mask.
    throw piece === null ? cutShort() : unusable(`in a reply, ${message.replace(/(is not JSON) at .*/s, '$1')}`);
  }
}

function parsed(outline: string): unknown {
  try {
    return parse(outline);
  } catch {
    throw unusable('the reply is not valid JSON');
  }
}

/** Some services report a failure with the status 200, as GraphQL does, and may send some of the records with it. */
function reportsFailure(envelope: unknown, { single, records }: Resource, count: number): boolean {
  if (!isObject(envelope)) return false;
  const { ok, success, error, errors, status } = envelope;
  const hasErrors = Array.isArray(errors) && errors.length > 0;
  const hasMessage = messageIn(envelope) !== undefined;
  const denies = ok === false || success === false;
  const hasFailed = hasMessage && (denies || /^(error|fail(ed|ure)?)$/i.test(scalarText(status) ?? ''));
  // A single record may have fields of these names itself, but it has others too.
  if (single && records === undefined)
    return Object.keys(envelope).length <= 3 && (hasErrors || Boolean(error) || (hasFailed && !('id' in envelope)));
  const hasError = typeof error === 'string' ? error !== '' : isObject(error) && messageIn(error) !== undefined;
  if (denies || hasErrors || hasError) return true;
  // A page without records would end the list, so weaker signs count there.
  const namesError = ([name, value]: [string, unknown]): boolean => ERROR_NAME.test(name) && holdsSomething(value);
  return !single && count === 0 && (hasFailed || Object.entries(envelope).some(namesError));
}

/** Beside a success, services write "ok" as the error's message, or 200 as its code. */
function holdsSomething(value: unknown): boolean {
  if (isObject(value) || Array.isArray(value)) {
    const { code } = value as { code?: unknown };
    return (code === undefined ? Object.values(value) : [code]).some(holdsSomething);
  }
  return value === true || !/^(0*|200|ok|none|false|success(ful)?|no.?errors?)$/i.test(scalarText(value) ?? '');
}

/** Services write null for an empty list. A null further up means that the list's owner was not found. */
function isNullItself(envelope: unknown, path = ''): boolean {
  return !path.includes('.') || valueAt(envelope, path.replace(/\.[^.]*$/, '')) !== null;
}

function whereRecordsAre(envelope: unknown, { records, single }: Resource): string {
  if (single) return `the reply has no object ${records === undefined ? 'as its record' : `at "${records}"`}`;
  const problem =
    records === undefined ? 'the reply is an object, and not a list' : `the reply has no list at "${records}"`;
  if (Array.isArray(envelope)) return `${problem}; it is a list itself, so leave "records" out`;
  const lists = entriesIn(envelope).filter(([, value]) => Array.isArray(value) && value.every(isObject));
  const choices = lists.slice(0, 5).map(([path]) => `"records: ${path}"`);
  if (choices.length > 0) return `${problem}; try ${choices.join(' or ')}`;
  return records === undefined ? `${problem}; if it is the record, set "single: true"` : problem;
}

function unusable(message: string): MillraceError {
  return new MillraceError('service_error', message);
}
