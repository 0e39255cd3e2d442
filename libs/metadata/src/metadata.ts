import { Activity } from './activity.js';
import { ApiTokens } from './api-tokens.js';
import { AuditLog } from './audit-log.js';
import { Catalog } from './catalog.js';
import { Copies } from './copies.js';
import { Database, type DatabaseLocation } from './database.js';
import { Deliveries } from './deliveries.js';
import { FollowLeases } from './follow-leases.js';
import { Follows } from './follows.js';
import { Freshness } from './freshness.js';
import { History } from './history.js';
import { KeyRotation } from './key-rotation.js';
import { NextRuns } from './next-runs.js';
import { Notices } from './notices.js';
import { Renames } from './renames.js';
import { RunAdmissions } from './run-admissions.js';
import { RunLeases } from './run-leases.js';
import { RunRecords } from './run-records.js';
import { RunCleanup } from './run-cleanup.js';
import { Schedules } from './schedules.js';
import { SecretBox } from './secret-box.js';
import { SessionPlaces } from './session-places.js';
import { TableRuns } from './table-runs.js';
import { Verifications } from './verifications.js';

export interface Metadata {
  tokens: ApiTokens;
  audit: AuditLog;
  rotation: KeyRotation;
  catalog: Catalog;
  runs: RunRecords;
  leases: RunLeases;
  admissions: RunAdmissions;
  cleanup: RunCleanup;
  nextRuns: NextRuns;
  renames: Renames;
  schedules: Schedules;
  notices: Notices;
  deliveries: Deliveries;
  sessions: SessionPlaces;
  freshness: Freshness;
  activity: Activity;
  follows: Follows;
  followLeases: FollowLeases;
  verifications: Verifications;
  copies: Copies;
  history: History;
  tableRuns: TableRuns;
  /** Fails, with the cause, if the database cannot be reached. */
  check(): Promise<void>;
  /** Frees dead rows and old log files, for a database that has no background processes to do so. */
  tidy(): Promise<void>;
  close(): Promise<void>;
}

export async function openMetadata(
  location: DatabaseLocation,
  secretKey: Buffer,
  oldKeys: Buffer[] = [],
): Promise<Metadata> {
  const database = new Database(location);
  const box = new SecretBox(secretKey, oldKeys);
  const catalog = new Catalog(database, box);
  try {
    await database.open();
    // A wrong key should stop the process now, and not fail runs later.
    await catalog.read((view) => view.connectionPage({ limit: 1 }));
  } catch (error) {
    await database.close();
    throw error;
  }
  return {
    tokens: new ApiTokens(database),
    audit: new AuditLog(database),
    rotation: new KeyRotation(database, box),
    catalog,
    runs: new RunRecords(database, box),
    leases: new RunLeases(database),
    admissions: new RunAdmissions(database, box),
    cleanup: new RunCleanup(database),
    nextRuns: new NextRuns(database),
    renames: new Renames(database),
    schedules: new Schedules(database),
    notices: new Notices(database),
    deliveries: new Deliveries(database, box),
    sessions: new SessionPlaces(database),
    freshness: new Freshness(database),
    activity: new Activity(database),
    follows: new Follows(database),
    followLeases: new FollowLeases(database, box),
    verifications: new Verifications(database),
    copies: new Copies(database),
    history: new History(database),
    tableRuns: new TableRuns(database),
    check: () => database.use((manager) => manager.query('SELECT 1')),
    async tidy() {
      await database.query('VACUUM');
      await database.query('CHECKPOINT');
    },
    close: () => database.close(),
  };
}
