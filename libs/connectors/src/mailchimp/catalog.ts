import { type Column, type Json, MillraceError, parseTableName, requireByName, type SourceDescription } from '#model';
import type { Fields } from '#staging';
import { wholeSecond } from '#kits/http/instants';
import { valueToText } from '#kits/http/value-to-text';
import { later, TimeCursor } from '#kits/http/time-cursor';
import type { Division, Wanted, WebCatalog, WebCursor, WebTable } from '#kits/http/web-table';
import { type Collection, type Item, MailchimpApi } from './api.js';
import { type Field, fieldsOf, type Resource, RESOURCES, whyNoCursor } from './resources.js';
import type { MailchimpConfig } from './settings.js';

/** Mailchimp allows a user ten connections, and two are left for other programs. */
const MOST_PARTS = 8;
const MOST_LISTED_TAGS = 50;
/** Mailchimp sends these values for a date that was never set. */
const ZERO_DATE = /^(-0*1-11-30|0000-00-00)/;

export function mailchimpCatalog(config: MailchimpConfig, signal?: AbortSignal): WebCatalog {
  const api = new MailchimpApi(config, signal);
  return {
    tableNames: () => Promise.resolve(RESOURCES.map(({ name }) => name)),
    async table({ table = '' }) {
      const resource = requireByName('table', parseTableName(table).name, RESOURCES);
      return new MailchimpTable(api, resource, await api.accountId());
    },
  };
}

class MailchimpTable implements WebTable {
  readonly description: SourceDescription;
  readonly consistent = false;
  private readonly fields: Field[];

  constructor(
    private readonly api: MailchimpApi,
    private readonly resource: Resource,
    account: string,
  ) {
    this.fields = fieldsOf(resource);
    this.description = {
      identity: `mailchimp ${account} ${resource.name}`,
      columns: this.fields.map(({ column }) => column),
      primaryKey: resource.key,
      constraints: {},
      bestCursor: resource.changeCursor,
    };
  }

  cursor({ name: column, nullable }: Column): WebCursor {
    const problem = whyNoCursor(this.resource, column);
    if (problem) throw new MillraceError('invalid_config', problem);
    const risks = ['what is deleted in Mailchimp stays in the target'];
    if (column !== this.resource.changeCursor) {
      risks.push(`${column} stays when a row changes, so a change after incremental.lookback is missed`);
    }
    return new TimeCursor({
      column,
      nullable,
      defaultLookback: '1h',
      highest: (floor) => this.highest(column, floor),
      clock: () => this.api.http.clock,
      risks,
    });
  }

  async divide(wanted: Wanted, most: number): Promise<Division> {
    const { name, parent } = this.resource;
    const { path, query = {} } = this.collection('{id}', wanted);
    const filters = Object.entries(query).filter(([parameter, value]) => value && parameter.startsWith('since'));
    const statement = `GET ${decodeURI(path)}${filters.map((filter) => `?${filter.join('=')}`).join('')}`;
    const ids = parent && most > 1 ? await this.parentIds() : [];
    const count = Math.min(most, MOST_PARTS, ids.length);
    if (count < 2) return { parts: [{ label: name, slice: null, statement }] };
    return {
      parts: Array.from({ length: count }, (_, part) => {
        const slice = ids.filter((_id, index) => index % count === part);
        return { label: `${slice.length} of ${ids.length} ${parent}`, slice, statement };
      }),
    };
  }

  async *rows(wanted: Wanted, slice: Json): AsyncGenerator<Fields[]> {
    const fields = wanted.columns.flatMap((name) => this.fields.filter(({ column }) => column.name === name));
    for (const id of (slice as string[] | null) ?? (await this.parentIds())) {
      const inherited = { [this.resource.parent === 'reports' ? 'campaign_id' : 'list_id']: id };
      for await (const items of this.itemsOf(id, wanted)) {
        yield items.map((item) => {
          const whole = this.resource.parent ? { ...item, ...inherited } : item;
          return fields.map((field) => valueOf(whole, field));
        });
      }
    }
  }

  private async *itemsOf(parentId: string, wanted: Wanted): AsyncGenerator<Item[]> {
    const { name } = this.resource;
    const collection = this.collection(parentId, wanted);
    if (name === 'email_activity') {
      for await (const emails of this.api.items(collection)) yield emails.flatMap(eventsOf);
    } else if (name === 'members') {
      for (const variant of withArchived(collection)) {
        const belongs = ({ status }: Item): boolean => (status === 'archived') === (variant !== collection);
        for await (const page of this.api.items(variant, wanted.limit)) {
          const members = page.filter(belongs);
          if (wanted.columns.includes('tags'))
            for (const member of members) await this.completeTags(collection, member);
          yield members;
        }
      }
    } else yield* this.api.items(collection, wanted.limit);
  }

  /** Fetches all of a member's tags, since a list of members includes at most 50 for each. */
  private async completeTags(members: Collection, member: Item): Promise<void> {
    if (!Array.isArray(member.tags) || member.tags.length < MOST_LISTED_TAGS) return;
    const path = `${members.path}/${encodeURIComponent(String(member.id))}/tags`;
    const tags: Item[] = [];
    for await (const page of this.api.items({ path, field: 'tags', id: 'id', query: {} })) {
      tags.push(...page.map(({ id, name }) => ({ id, name })));
    }
    member.tags = tags;
  }

  /**
   * Describes the collection to request. The filter has no upper bound, since a row that is edited
   * during the read would leave the range and shift the others.
   */
  private collection(parentId: string, { range }: Pick<Wanted, 'range'>): Collection {
    const { name, parent, collection, cursors } = this.resource;
    const [step, field] = collection;
    const query: Collection['query'] = { exclude_fields: `_links,${field}._links` };
    const since = range && cursors[range.column];
    // Mailchimp's "since" excludes the second that it names, and the rows with no value.
    if (since && range.from !== null && !range.nulls) query[since] = `${wholeSecond(range.from, -1)}+00:00`;
    const path = parent ? `/${parent}/${encodeURIComponent(parentId)}/${step}` : `/${step}`;
    // Mailchimp does not document whether the total of email activity respects the filter.
    return { path, field, query, ...(name === 'email_activity' ? { id: 'email_id', looseTotal: true } : { id: 'id' }) };
  }

  private async parentIds(): Promise<string[]> {
    const { parent } = this.resource;
    if (!parent) return [''];
    const ids: string[] = [];
    const query = { fields: `${parent}.id,total_items` };
    for await (const items of this.api.items({ path: `/${parent}`, field: parent, id: 'id', query })) {
      ids.push(...items.map(({ id }) => String(id)));
    }
    return ids;
  }

  private async highest(column: string, floor: string | null): Promise<string | null> {
    // The newest activity could be found only by reading all of it, so the current time is used.
    if (this.resource.name === 'email_activity') return this.api.now();
    const range = { column, from: floor, to: null, withTo: true, nulls: false };
    const batches =
      this.resource.name === 'members' ? this.newestMembers() : this.rows({ columns: [column], range }, null);
    let highest: string | null = null;
    for await (const rows of batches) for (const [value = null] of rows) highest = later(highest, value);
    return highest;
  }

  private async *newestMembers(): AsyncGenerator<Fields[]> {
    const cursor = this.fields.filter(({ column }) => column.name === 'last_changed');
    for (const id of await this.parentIds()) {
      const query = { fields: 'members.last_changed,total_items', sort_field: 'last_changed', sort_dir: 'DESC' };
      for (const variant of withArchived({ ...this.collection(id, {}), query })) {
        const [members] = await this.api.page(variant, 0, 1);
        yield members.map((member) => cursor.map((field) => valueOf(member, field)));
      }
    }
  }
}

/** Adds the collection of archived members, which are listed only when they are requested. */
function withArchived(members: Collection): Collection[] {
  return [members, { ...members, query: { ...members.query, status: 'archived' } }];
}

/**
 * Flattens an email's activity. An event has no id, so events of one kind in one second are
 * numbered.
 */
function eventsOf({ activity, ...email }: Item): Item[] {
  const counts = new Map<string, number>();
  return (Array.isArray(activity) ? (activity as Item[]) : []).map((event) => {
    const kind = JSON.stringify([event.action, event.timestamp]);
    const occurrence = (counts.get(kind) ?? 0) + 1;
    counts.set(kind, occurrence);
    return { ...email, ...event, occurrence: String(occurrence) };
  });
}

function valueOf(item: Item, { column, path }: Field): string | null {
  const value = path.reduce<unknown>((within, step) => (within as Item | null | undefined)?.[step], item);
  const unset = column.type.kind === 'timestamptz' && typeof value === 'string' && ZERO_DATE.test(value);
  return unset ? null : valueToText(value, column);
}
