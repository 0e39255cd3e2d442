import { itemAt, MillraceError } from '#model';
import { queryTexts } from '#kits/database/session';
import type { MysqlSession } from '../session.js';
import { domainOf, GtidSet } from './gtid-set.js';

/** Reads a GTID set that the server has written. */
export function gtidsIn(text: string): GtidSet {
  const gtids = GtidSet.parse(text);
  if (!gtids) throw new MillraceError('database_error', `the server gives "${text}" as a GTID set`);
  return gtids;
}

/** What a server says about its GTIDs. */
export class ServerGtids {
  constructor(private readonly session: MysqlSession) {}

  /**
   * The server's transactions, or an empty set if it gives them no GTIDs. MySQL adds one just after its rows have
   * become visible, and MariaDB just before it is written to the log.
   */
  async executed(): Promise<GtidSet> {
    const mysql = "IF(@@GLOBAL.gtid_mode = 'ON', @@GLOBAL.gtid_executed, '')";
    return gtidsIn(await this.select(this.isMariadb ? '@@GLOBAL.gtid_binlog_state' : mysql));
  }

  /** The transactions that have their GTIDs, and are not in `executed` yet. */
  async committing(): Promise<GtidSet> {
    // Each GTID is followed by the id of its session.
    return gtidsIn(this.isMariadb ? '' : (await this.select('@@GLOBAL.gtid_owned')).replace(/#\d+/g, ''));
  }

  /** Every transaction whose rows a reader may have seen by now. */
  async possiblySeen(): Promise<GtidSet> {
    // In this order, a transaction that finishes between the two queries is in both sets, and not in neither.
    const committing = await this.committing();
    const executed = await this.executed();
    return executed.isEmpty ? executed : executed.union(committing);
  }

  /** Whether the server has all these transactions. */
  async hasAll(gtids: GtidSet): Promise<boolean> {
    const executed = await this.executed();
    if (!this.isMariadb) return executed.includes(gtids);
    // A MariaDB replica that began from a backup does not list the servers that wrote only before that backup. It has
    // their transactions if it has a later one of the domain.
    const listed = new Set(executed.latest.map(({ origin }) => origin));
    const { latest } = gtids;
    return latest.every(
      (gtid) =>
        executed.has(gtid) ||
        (!listed.has(gtid.origin) &&
          latest.some((other) => domainOf(other) === domainOf(gtid) && other.number > gtid.number)),
    );
  }

  /** The transactions that MySQL has executed and that are in none of its log files. MariaDB does not list them. */
  async purged(): Promise<GtidSet> {
    return gtidsIn(this.isMariadb ? '' : await this.select('@@GLOBAL.gtid_purged'));
  }

  /** How far MariaDB has replicated from another server without logging it, or '' if it logs all. */
  async replicatedUnlogged(): Promise<string> {
    return this.isMariadb ? this.select("IF(@@log_slave_updates, '', @@GLOBAL.gtid_slave_pos)") : '';
  }

  /** Whether a GTID names the same transaction on other servers. Each node of a Galera cluster may count by itself. */
  async areGlobal(): Promise<boolean> {
    if (!this.isMariadb) return true;
    const on = await queryTexts(
      this.session,
      "SHOW GLOBAL VARIABLES WHERE variable_name IN ('wsrep_on', 'wsrep_gtid_mode') AND value = 'ON'",
    );
    return !on.includes('wsrep_on') || on.includes('wsrep_gtid_mode');
  }

  /**
   * Completes a set that a user typed. MariaDB shows a position as the last GTID of each domain, which also stands for
   * what other servers wrote before it.
   */
  async completed(typed: GtidSet): Promise<GtidSet> {
    if (!this.isMariadb) return typed;
    const { latest } = typed;
    const earlier = (await this.executed()).latest.filter(
      (gtid) =>
        !latest.some(({ origin }) => origin === gtid.origin) &&
        latest.some((last) => domainOf(last) === domainOf(gtid) && gtid.number < last.number),
    );
    return typed.union(GtidSet.upTo(earlier));
  }

  private get isMariadb(): boolean {
    return this.session.dialect.isMariadb;
  }

  private async select(expression: string): Promise<string> {
    return itemAt(await this.session.query(`SELECT ${expression}`), 0)[0] ?? '';
  }
}
