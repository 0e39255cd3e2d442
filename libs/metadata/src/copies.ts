import type { NotCarried, Run } from '#model';
import type { Database } from './database.js';

export interface CopyRecord<Cutover> {
  mapping: string;
  /** What was known to be left out when the copy was made. Its runs report the rest. */
  notCarried: NotCarried[];
  /** The latest cutover as it was last written, which may be that of a process that has since died. */
  cutover: Cutover | null;
  isCuttingOver: boolean;
  cutOverAt: Date | null;
}

/** The right of one request to cut a mapping over. It lapses, so that a process that dies blocks no later cutover. */
export interface CutoverLease {
  mapping: string;
  token: string;
  seconds: number;
}

/** The mappings that were made as copies or have had a cutover. A record is deleted with its mapping. */
export class Copies {
  constructor(private readonly database: Database) {}

  list<Cutover>(name?: string): Promise<CopyRecord<Cutover>[]> {
    return this.database.query(
      `SELECT mapping, not_carried AS "notCarried", cutover, cut_over_at AS "cutOverAt",
         coalesce(lease_expires_at > now(), false) AS "isCuttingOver"
       FROM _millrace_service_copies WHERE $1::text IS NULL OR mapping = $1 ORDER BY mapping`,
      [name],
    );
  }

  async add(mapping: string, notCarried: NotCarried[]): Promise<void> {
    const sql = 'INSERT INTO _millrace_service_copies VALUES ($1, $2) ON CONFLICT DO NOTHING';
    await this.database.query(sql, [mapping, JSON.stringify(notCarried)]);
  }

  /** Returns what the latest successful run of the mapping has reported of its structure. */
  async structureOf(mapping: string): Promise<Pick<Run, 'structure'>[]> {
    const found = await this.database.query<{ outcome: Pick<Run, 'structure'> }>(
      `SELECT outcome FROM _millrace_service_runs
       WHERE outcome::text LIKE '%"notCarried":[{%' AND parent_id = (
         SELECT id FROM _millrace_service_runs
         WHERE mapping = $1 AND kind IS NULL AND status = 'succeeded' AND NOT of_deleted ORDER BY id DESC LIMIT 1)`,
      [mapping],
    );
    return found.map(({ outcome }) => outcome);
  }

  async isCuttingOver(mapping: string): Promise<boolean> {
    const sql = 'SELECT FROM _millrace_service_copies WHERE mapping = $1 AND lease_expires_at > now()';
    return (await this.database.query(sql, [mapping])).length > 0;
  }

  /** Takes the lease, unless another cutover has it. */
  async beginCutover({ mapping, token, seconds }: CutoverLease, cutover: object): Promise<boolean> {
    const taken = await this.database.query(
      `INSERT INTO _millrace_service_copies AS stored (mapping, cutover, lease_token, lease_expires_at)
       VALUES ($1, $2, $3, now() + make_interval(secs => $4))
       ON CONFLICT (mapping) DO UPDATE
         SET cutover = excluded.cutover, lease_token = $3, lease_expires_at = excluded.lease_expires_at
         WHERE stored.lease_expires_at IS NULL OR stored.lease_expires_at < now()
       RETURNING 1`,
      [mapping, JSON.stringify(cutover), token, seconds],
    );
    return taken.length > 0;
  }

  /** Records the progress and extends the lease. Returns false if the lease is lost or the mapping is gone. */
  async renewCutover({ token, seconds }: CutoverLease, cutover: object): Promise<boolean> {
    const renewed = await this.database.query(
      `WITH renewed AS (
         UPDATE _millrace_service_copies SET cutover = $2, lease_expires_at = now() + make_interval(secs => $3)
         WHERE lease_token = $1 RETURNING 1)
       SELECT FROM renewed`,
      [token, JSON.stringify(cutover), seconds],
    );
    return renewed.length > 0;
  }

  /** Call it when the mapping's state has been reset, which takes its tables back from the application. */
  async forgetCutover(mapping: string): Promise<void> {
    await this.database.query(
      `UPDATE _millrace_service_copies SET cutover = NULL, cut_over_at = NULL
       WHERE mapping = $1 AND cut_over_at IS NOT NULL`,
      [mapping],
    );
  }

  /** `cutOverAt` is what the target says. If it is undefined, the cutover did not find out. */
  async endCutover({ token }: CutoverLease, cutover: object, cutOverAt?: string | null): Promise<void> {
    await this.database.query(
      `UPDATE _millrace_service_copies SET cutover = $2, lease_token = NULL, lease_expires_at = NULL,
         cut_over_at = CASE WHEN $3 THEN $4::timestamptz ELSE cut_over_at END
       WHERE lease_token = $1`,
      [token, JSON.stringify(cutover), cutOverAt !== undefined, cutOverAt],
    );
  }
}
