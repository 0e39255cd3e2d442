import { itemAt } from '#model';
import type { Database } from './database.js';
import { type Page, pageOf, type PageRequest } from './page.js';

export interface AuditedRequest {
  actor: string;
  address: string;
  method: string;
  path: string;
}

export interface AuditEntry extends AuditedRequest {
  id: string;
  at: Date;
  status: number | null;
  location: string | null;
  summary: string | null;
}

export class AuditLog {
  constructor(private readonly database: Database) {}

  /** Records a request before it is carried out, and returns the id of the entry. */
  async begin({ actor, address, method, path }: AuditedRequest): Promise<string> {
    const added = await this.database.query<{ id: string }>(
      'INSERT INTO _millrace_service_audit (actor, address, method, path) VALUES ($1, $2, $3, $4) RETURNING id',
      [actor, address, method, path],
    );
    return itemAt(added, 0).id;
  }

  async finish(id: string, outcome: Pick<AuditEntry, 'status' | 'location' | 'summary'>): Promise<void> {
    const sql = 'UPDATE _millrace_service_audit SET status = $2, location = $3, summary = $4 WHERE id = $1';
    await this.database.query(sql, [id, outcome.status, outcome.location, outcome.summary]);
  }

  /** Lists entries, newest first. */
  async page({ actor, limit, after }: PageRequest & { actor?: string }): Promise<Page<AuditEntry>> {
    const found = await this.database.query<AuditEntry>(
      `SELECT id, at, actor, address, method, path, status, location, summary FROM _millrace_service_audit
       WHERE ($1::text IS NULL OR actor = $1) AND ($2::bigint IS NULL OR id < $2) ORDER BY id DESC LIMIT $3`,
      [actor ?? null, after ?? null, limit + 1],
    );
    return pageOf(found, limit, ({ id }) => id);
  }
}
