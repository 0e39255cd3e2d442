import { parse } from 'lossless-json';
import { MillraceError } from '#connector-api';
import { instantOf, millisecondsAt, textOf, type WebRequest } from '#connector-api/web';
import { isObject, withValueAt } from './json-paths.js';
import type { PageAddress } from './paging.js';
import { PLACEHOLDER } from './parents.js';
import type { Resource, Since } from './settings.js';

/** A service may take a day for that of any time zone, and may leave out the day that it is given. */
const DAY_MARGIN_MS = 36 * 3600_000;

/** The JSON text that each placeholder stands for, by what is between its braces. */
export type ParentValues = Record<string, string>;

/** One list of a resource. A child has one for each parent. */
export interface List {
  base: string;
  resource: Resource;
  parent: ParentValues;
  since?: string;
}

export function buildRequest({ base, resource, parent, since }: List, address: PageAddress): WebRequest {
  const { name, path = name, params, headers = {}, body, method = body ? 'POST' : 'GET', paging } = resource;
  const below = path.replace(PLACEHOLDER, (_, reference: string) => pathStep(reference, parent));
  const url = new URL(/^\.?$/.test(below) ? base : `${base.replace(/\/+$/, '')}/${below.replace(/^\//, '')}`);
  let json = method === 'POST' ? (filled(body ?? {}, parent) as object) : undefined;
  const put = (place: Since['in'], values: object = {}): void => {
    for (const [param, value] of Object.entries(values)) {
      if (json && (place ?? (body ? 'body' : 'query')) === 'body') json = withValueAt(json, param, value);
      else {
        url.searchParams.delete(param);
        for (const one of [value].flat()) url.searchParams.append(param, String(one));
      }
    }
  };
  put('query', filled(params, parent) as object);
  if (since !== undefined && resource.since?.param) {
    put(resource.since.in, { [resource.since.param]: sinceValue(since, resource.since) });
  }
  put(paging?.in, address.params);
  const texts = Object.entries(headers).map(([header, value]) => [header, String(value).trim()] as const);
  // An address from a reply has the query already.
  return { method, path: address.url ?? url, json, headers: Object.fromEntries(texts) };
}

function pathStep(reference: string, parent: ParentValues): string {
  const text = textOf(parent[reference] ?? '');
  // No escape keeps these from leading to another path.
  if (/^\.{0,2}$/.test(text))
    throw new MillraceError('bad_value', `{${reference}} is "${text}", which no path can hold`);
  return encodeURIComponent(text);
}

/** Fills in the placeholders. A text that is just one becomes the parent's value, so that a number stays a number. */
function filled(value: unknown, parent: ParentValues): unknown {
  if (Array.isArray(value)) return value.map((item) => filled(item, parent));
  if (isObject(value))
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, filled(item, parent)]));
  if (typeof value !== 'string') return value;
  const jsonOf = (reference: string): string | undefined =>
    Object.hasOwn(parent, reference) ? parent[reference] : undefined;
  const whole = /^\{.*\}$/.test(value) && jsonOf(value.slice(1, -1));
  if (whole) return parse(whole);
  return value.replace(PLACEHOLDER, (written, reference: string) => textOf(jsonOf(reference) ?? written));
}

function sinceValue(since: string, { format, template }: Since): unknown {
  const isNumber = /^\d+$/.test(since);
  const milliseconds = isNumber
    ? Number(since) * (since.length <= 10 ? 1000 : since.length <= 13 ? 1 : 0.001)
    : millisecondsAt(instantOf(since) ?? '');
  const iso = (earlier = 0): string => new Date(milliseconds - earlier).toISOString();
  const writers = {
    iso: () => `${iso().slice(0, 19)}Z`,
    date: () => iso(DAY_MARGIN_MS).slice(0, 10),
    unix: () => String(Math.floor(milliseconds / 1000)),
    unixMs: () => String(Math.floor(milliseconds)),
  };
  const text = format ? writers[format]() : since;
  if (template) return template.replaceAll('{value}', text);
  return /^\d+$/.test(text) ? parse(text) : text;
}
