/** One transaction. Its origin is a server's UUID and any tag in MySQL, and a domain and a server's id in MariaDB. */
export interface Gtid {
  origin: string;
  number: bigint;
}

type Interval = [first: bigint, last: bigint];

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;
const TAG = /^[a-z_]\w{0,31}$/;
const INTERVAL = /^([1-9]\d*)(?:-([1-9]\d*))?$/;
const MARIADB_GTID = /^(\d+)-(\d+)-(\d+)$/;

/** Reads a GTID as the log gives it: `uuid:7`, `uuid:tag:7`, or `0-1-7` in MariaDB. */
export function parseGtid(text: string): Gtid {
  const split = text.lastIndexOf(text.includes(':') ? ':' : '-');
  return { origin: text.slice(0, split), number: BigInt(text.slice(split + 1)) };
}

/** The replication domain of a MariaDB GTID, within which all servers number their transactions in one sequence. */
export function domainOf({ origin }: Gtid): string {
  return origin.slice(0, origin.indexOf('-'));
}

/**
 * A set of transactions, written as MySQL's `gtid_executed` or as MariaDB's `gtid_binlog_state`. In the latter, a GTID
 * stands for all that its server has written in that domain up to it.
 */
export class GtidSet {
  private readonly origins = new Map<string, Interval[]>();

  /** Returns undefined if the text is not a GTID set. */
  static parse(text: string): GtidSet | undefined {
    const set = new GtidSet();
    const entries = text.toLowerCase().replace(/\s/g, '');
    return entries === '' || entries.split(',').every((entry) => set.addEntry(entry)) ? set : undefined;
  }

  /** Makes a MariaDB set from the last GTID of each origin. */
  static upTo(gtids: Gtid[]): GtidSet {
    const set = new GtidSet();
    for (const { origin, number } of gtids) set.add(origin, [0n, number]);
    return set;
  }

  get isEmpty(): boolean {
    return this.origins.size === 0;
  }

  /** The last GTID of each origin. */
  get latest(): Gtid[] {
    return [...this.origins].map(([origin, intervals]) => ({ origin, number: intervals.at(-1)?.[1] ?? 0n }));
  }

  has({ origin, number }: Gtid): boolean {
    return this.hasAll(origin, [number, number]);
  }

  includes(other: GtidSet): boolean {
    return [...other.origins].every(([origin, intervals]) => intervals.every((one) => this.hasAll(origin, one)));
  }

  union(other: GtidSet): GtidSet {
    const set = new GtidSet();
    for (const [origin, intervals] of [...this.origins, ...other.origins]) {
      for (const interval of intervals) set.add(origin, interval);
    }
    return set;
  }

  toString(): string {
    const show = ([first, last]: Interval): string => (first === last ? `${first}` : `${first}-${last}`);
    const entries = [...this.origins].map(([origin, intervals]) =>
      /^\d+-\d+$/.test(origin) ? `${origin}-${intervals.at(-1)?.[1]}` : [origin, ...intervals.map(show)].join(':'),
    );
    return entries.sort().join();
  }

  private hasAll(origin: string, [first, last]: Interval): boolean {
    return this.origins.get(origin)?.some((own) => own[0] <= first && last <= own[1]) ?? false;
  }

  /** Adds one of the parts between commas, and tells whether it is well formed. */
  private addEntry(entry: string): boolean {
    const [, domain, server, number] = MARIADB_GTID.exec(entry) ?? [];
    if (number) {
      this.add(`${Number(domain)}-${Number(server)}`, [0n, BigInt(number)]);
      return true;
    }
    const [uuid = '', ...parts] = entry.split(':');
    let origin = uuid;
    for (const part of parts) {
      const [, first, last = first] = INTERVAL.exec(part) ?? [];
      if (first && last && BigInt(first) <= BigInt(last)) this.add(origin, [BigInt(first), BigInt(last)]);
      else if (TAG.test(part)) origin = `${uuid}:${part}`;
      else return false;
    }
    return UUID.test(uuid) && INTERVAL.test(parts.at(-1) ?? '');
  }

  private add(origin: string, interval: Interval): void {
    const merged: Interval[] = [];
    for (const [first, last] of [...(this.origins.get(origin) ?? []), interval].sort((a, b) => Number(a[0] - b[0]))) {
      const previous = merged.at(-1);
      if (!previous || first > previous[1] + 1n) merged.push([first, last]);
      else if (last > previous[1]) previous[1] = last;
    }
    this.origins.set(origin, merged);
  }
}
