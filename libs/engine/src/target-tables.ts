import {
  destinationsOf,
  isWildcard,
  listsBy,
  type Mapping,
  runnable,
  showTableName,
  targetTableOf,
  withFileTarget,
  type WrittenMapping,
} from '#model';
import { type Connections, targetIdOf } from './connections.js';
import { expandMapping } from './expand-mapping.js';

/** A target table as its database names it. */
interface Place {
  /** Set if the table exists in a database. */
  location?: string;
  name: string;
}

/**
 * Finds the mappings of a project that load the same table, however they name it. It connects only to list a wildcard
 * that may be among them, or to compare two names. A connection that fails is left to the runs that use it.
 */
export class TargetTables {
  private readonly byTable = new Map<string, Mapping[]>();
  private readonly wildcards: Mapping[] = [];
  private readonly expansions = new Map<Mapping, Promise<Mapping[]>>();
  private readonly tablesOfWildcards = new Map<Mapping, Map<string, Mapping[]>>();
  private readonly places = new Map<string, Promise<Place | undefined>>();

  /** With `offline` it never connects, and so finds only the plain mappings that name a table in the same way. */
  constructor(
    mappings: WrittenMapping[],
    private readonly connections: Connections,
    private readonly offline = false,
  ) {
    for (const written of mappings) this.add(runnable(written));
  }

  add(mapping: Mapping): void {
    if (isWildcard(mapping)) this.wildcards.push(mapping);
    else {
      for (const one of this.destinationsOfPlain(mapping)) {
        this.byTable.set(bareNameOf(one), [...(this.byTable.get(bareNameOf(one)) ?? []), one]);
      }
    }
  }

  /** The destinations of a mapping, or of a wildcard's tables. */
  expand(mapping: Mapping): Promise<Mapping[]> {
    if (!isWildcard(mapping)) return Promise.resolve(this.destinationsOfPlain(mapping));
    if (this.offline) return Promise.resolve([]);
    const expansion =
      this.expansions.get(mapping) ??
      expandMapping(mapping, this.connections).then(
        (tables) => tables.flatMap(destinationsOf),
        () => [],
      );
    this.expansions.set(mapping, expansion);
    return expansion;
  }

  /**
   * Returns the destinations of other mappings that load the same table as this one, and for which `matters` is true.
   */
  async sharing(own: Mapping, matters: (other: Mapping) => boolean): Promise<Mapping[]> {
    const candidates = [...(this.byTable.get(bareNameOf(own)) ?? [])];
    for (const wildcard of this.wildcards.filter((one) => this.mayReach(one, own))) {
      const byName = this.tablesOfWildcards.get(wildcard) ?? listsBy(await this.expand(wildcard), bareNameOf);
      this.tablesOfWildcards.set(wildcard, byName);
      candidates.push(...(byName.get(bareNameOf(own)) ?? []));
    }
    const found: Mapping[] = [];
    for (const other of candidates) {
      if (other.name !== own.name && matters(other) && (await this.isSameTable(own, other))) found.push(other);
    }
    return found;
  }

  private destinationsOfPlain(mapping: Mapping): Mapping[] {
    return destinationsOf(this.connections.isFolder(mapping.source.connection) ? withFileTarget(mapping) : mapping);
  }

  private mayReach(wildcard: Mapping, own: Mapping): boolean {
    // A wildcard makes sure by itself that no two of its tables have one target.
    if (own.wildcard === wildcard.name) return false;
    const targets = [...destinationsOf(wildcard), ...(wildcard.overrides ?? [])].map(
      ({ target }) => target?.connection,
    );
    return targets.some((name) => name !== undefined && this.connections.mayBeSame(name, own.target.connection));
  }

  private async isSameTable(a: Mapping, b: Mapping): Promise<boolean> {
    if (writtenKeyOf(a) === writtenKeyOf(b)) return true;
    if (this.offline || !this.connections.mayBeSame(a.target.connection, b.target.connection)) return false;
    const [schema, otherSchema] = [a, b].map((mapping) => targetTableOf(mapping).schema?.toLowerCase());
    if (schema !== undefined && otherSchema !== undefined && schema !== otherSchema) return false;
    const [one, other] = [await this.placeOf(a), await this.placeOf(b)];
    if (!one || !other) return false;
    return one.location && other.location ? one.location === other.location : one.name === other.name;
  }

  private placeOf(mapping: Mapping): Promise<Place | undefined> {
    const { connections } = this;
    const find = (): Promise<Place> =>
      connections.withTarget(
        mapping.target.connection,
        async (target) => {
          const { table, location } = await target.inspect(
            targetTableOf(connections.withNameCase(mapping)),
            undefined,
            mapping.target.file,
          );
          // A database takes a name in any letter case for a table that the first of the two has made.
          const name = connections.runsSql(mapping.target.connection) ? showTableName(table).toLowerCase() : table.name;
          return { location, name: `${await targetIdOf(target)} ${name}` };
        },
        'read',
      );
    const place = this.places.get(writtenKeyOf(mapping)) ?? find().catch(() => undefined);
    this.places.set(writtenKeyOf(mapping), place);
    return place;
  }
}

function bareNameOf(mapping: Mapping): string {
  return targetTableOf(mapping).name.toLowerCase();
}

/**
 * Returns a key for the target as it is written. It includes the file settings, since they give a file its extension.
 */
function writtenKeyOf(mapping: Mapping): string {
  return JSON.stringify([mapping.target.connection, targetTableOf(mapping), mapping.target.file]);
}
