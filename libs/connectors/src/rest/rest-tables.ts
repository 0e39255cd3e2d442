import { hash } from 'node:crypto';
import { hideSecrets, type JsonPage, type JsonTable, MillraceError, type PageRequest } from '#connector-api';
import type { HttpClient } from '#connector-api/web';
import type { ParentValues } from './build-request.js';
import { fieldAt } from './json-paths.js';
import { overlapping } from './overlapping.js';
import { ancestorsOf, type Reference, referencesOf } from './parents.js';
import { ListReader, type Reading, RefusedList } from './read-list.js';
import { restClient } from './rest-client.js';
import { type Resource, resourcesOf, type RestConfig, restSettings } from './settings.js';

const DEFAULT_CONCURRENCY = 8;
const DEFAULT_MEGABYTES = 256;
const GONE = [404, 410];
const THROTTLED = ['connection_failed', 'quota_exceeded'];

type ChildPage = JsonPage & { parent: ParentValues };

export function restTables(config: RestConfig, signal?: AbortSignal): Record<string, JsonTable> {
  const shown = resourcesOf(hideSecrets(restSettings, config));
  const tables = resourcesOf(config).map((resource, index): [string, JsonTable] => {
    const { name, key, since, flatten } = resource;
    const columnOf = (field: string): string => (flatten ? field.replaceAll('.', '_') : field);
    const table: JsonTable = {
      key: key?.map(columnOf),
      cursor: since && columnOf(since.field),
      flatten,
      identity: identityOf(shown[index] ?? resource, shown),
      async *pages(request) {
        // Requests that have run ahead are ended with the iteration.
        const ended = new AbortController();
        const http = restClient(config, signal ? AbortSignal.any([signal, ended.signal]) : ended.signal);
        try {
          yield* new ResourceReader(config, http, request).table(name);
        } finally {
          ended.abort();
        }
      },
    };
    return [name, table];
  });
  return Object.fromEntries(tables);
}

/** The path, and a hash of all else that chooses the records, those of the parents included. */
function identityOf(resource: Resource, all: Resource[]): string {
  const choices = [resource, ...ancestorsOf(resource, all)].map(({ name, path = name, params = {}, body, records }) => {
    return [path, Object.entries(params).sort(), body, records];
  });
  const { name, path = name } = resource;
  return `${path.replace(/\?.*/s, '')} ${hash('sha256', JSON.stringify(choices)).slice(0, 8)}`;
}

class ResourceReader {
  private readonly all: Resource[];

  constructor(
    private readonly config: RestConfig,
    private readonly http: HttpClient,
    private readonly request: PageRequest,
  ) {
    this.all = resourcesOf(config);
  }

  /** Yields a resource's pages. A child's records get a column such as `tickets_id` for each of its placeholders. */
  async *table(wanted: string): AsyncGenerator<JsonPage> {
    for (const resource of this.all.filter(({ name }) => name === wanted)) {
      const added = referencesOf(resource, this.all).map(({ text }) => [text, text.replaceAll('.', '_')] as const);
      for await (const page of this.pages(resource, [], this.request.since, resource.key !== undefined)) {
        for (const record of page.records) {
          for (const [text, column] of added) if (!record.has(column)) record.set(column, page.parent[text] ?? 'null');
        }
        yield page;
      }
    }
  }

  /** `inherited` are the values of its ancestors that a child of this resource needs. */
  private async *pages(
    resource: Resource,
    inherited: Reference[],
    since: string | undefined,
    mayRepeat: boolean,
  ): AsyncGenerator<ChildPage> {
    const { url: base, concurrency = DEFAULT_CONCURRENCY, maxReplyMegabytes = DEFAULT_MEGABYTES } = this.config;
    const { isSample } = this.request;
    const { name, ignoreStatuses = [] } = resource;
    const [parentResource] = ancestorsOf(resource, this.all);
    const needed = [...referencesOf(resource, this.all), ...inherited];
    const reading: Reading = {
      http: this.http,
      megabytes: maxReplyMegabytes,
      encoding: this.config.encoding,
      isSample,
      mayRepeat,
      pages: 0,
      longestPage: 0,
    };
    const refusals = new Map<string, MillraceError>();

    async function* read([list, parent]: [string, ParentValues]): AsyncGenerator<ChildPage, void> {
      try {
        for await (const page of new ListReader({ base, resource, parent, since }, reading).pages()) {
          yield { ...page, list, parent };
        }
      } catch (error) {
        // A service may throttle with the status by which it also denies a list.
        const isRefused = error instanceof RefusedList && !THROTTLED.includes(error.code);
        const status = parentResource && isRefused ? error.status : 0;
        if (ignoreStatuses.includes(status)) return;
        const failure = error instanceof MillraceError ? error.at(`resource "${name}"`) : error;
        if (!GONE.includes(status)) throw failure;
        refusals.set(list, failure as MillraceError);
        // So many are no deletions, but a wrong path.
        if (refusals.size > 2 * concurrency && reading.pages === 0) throw notGone(failure as MillraceError);
      }
    }
    if (!parentResource) return yield* read(['', {}]);
    yield* overlapping(await this.valuesOf(parentResource, needed), read, concurrency);
    if (refusals.size === 0) return;
    // A parent may have been deleted since it was listed.
    const remaining = await this.valuesOf(parentResource, needed);
    for (const [list, failure] of refusals) if (remaining.has(list)) throw notGone(failure);
  }

  /** Lists the distinct values that a parent's records give the placeholders. All parents count, changed or not. */
  private async valuesOf(resource: Resource, needed: Reference[]): Promise<Map<string, ParentValues>> {
    const inherited = needed.filter((reference) => reference.resource !== resource.name);
    const found = new Map<string, ParentValues>();
    for await (const { records, parent } of this.pages(resource, inherited, undefined, true)) {
      for (const record of records) {
        const values = needed.map(({ text, resource: owner, field }) => {
          const json = owner === resource.name ? fieldAt(record, field) : parent[text];
          if (json !== undefined && !/^[[{]/.test(json)) return [text, json] as const;
          throw new MillraceError('invalid_config', `a record of "${owner}" has no number or text for {${text}}`);
        });
        if (values.every(([, json]) => json !== 'null')) found.set(JSON.stringify(values), Object.fromEntries(values));
      }
      if (this.request.isSample && found.size >= 100) break;
    }
    return found;
  }
}

function notGone({ code, message }: MillraceError): MillraceError {
  const remedy = 'if that means that it has no records, list the status in "ignoreStatuses"';
  return new MillraceError(code, `${message}, for a parent that is listed; ${remedy}`);
}
