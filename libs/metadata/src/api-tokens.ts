import { createHash, randomBytes } from 'node:crypto';
import { HIDDEN } from '#model';
import type { Database } from './database.js';
import { type Page, pageOf, type PageRequest } from './page.js';

/** The roles in order of privilege. Each may do everything that the earlier ones may. */
export const TOKEN_ROLES = ['viewer', 'operator', 'admin'] as const;

export type TokenRole = (typeof TOKEN_ROLES)[number];

export interface Caller {
  name: string;
  role: TokenRole;
}

export interface TokenRecord extends Caller {
  createdAt: Date;
  revokedAt: Date | null;
  /** Absent for a token that never expires. */
  expiresAt?: Date;
}

const PREFIX = 'millrace_';
const RANDOM_BYTES = 32;
const TOKEN_PATTERN = new RegExp(`${PREFIX}[\\da-f]{${RANDOM_BYTES * 2}}`, 'g');
const RECORD = 'name, role, created_at AS "createdAt", revoked_at AS "revokedAt", expires_at AS "expiresAt"';

/** A token is too random to guess, so a slow hash would add nothing. */
export function digestOfToken(token: string): string {
  return createHash('sha256').update(token).digest('hex');
}

export function hideTokens(text: string): string {
  return text.replace(TOKEN_PATTERN, HIDDEN);
}

/** Only digests are stored. A revoked token keeps its name, so a name in the audit log means one token. */
export class ApiTokens {
  constructor(private readonly database: Database) {}

  /** Creates a token, or returns null if its name is taken. */
  async create({ name, role }: Caller, expiresAt?: string): Promise<(TokenRecord & { token: string }) | null> {
    const token = PREFIX + randomBytes(RANDOM_BYTES).toString('hex');
    const [record] = await this.database.query<TokenRecord>(
      `INSERT INTO _millrace_service_tokens (name, role, digest, expires_at) VALUES ($1, $2, $3, $4)
       ON CONFLICT (name) DO NOTHING RETURNING ${RECORD}`,
      [name, role, digestOfToken(token), expiresAt],
    );
    return record ? { ...shown(record), token } : null;
  }

  async callerOf(token: string): Promise<Caller | 'expired' | null> {
    if (!token.startsWith(PREFIX)) return null;
    const [found] = await this.database.query<Caller & { isExpired: boolean | null }>(
      `SELECT name, role, expires_at <= now() AS "isExpired" FROM _millrace_service_tokens
       WHERE digest = $1 AND revoked_at IS NULL`,
      [digestOfToken(token)],
    );
    if (!found) return null;
    return found.isExpired ? 'expired' : { name: found.name, role: found.role };
  }

  async page({ limit, after = '' }: PageRequest): Promise<Page<TokenRecord>> {
    const found = await this.database.query<TokenRecord>(
      `SELECT ${RECORD} FROM _millrace_service_tokens WHERE name > $1 ORDER BY name LIMIT $2`,
      [after, limit + 1],
    );
    return pageOf(found.map(shown), limit, ({ name }) => name);
  }

  /** Revokes the token, and returns false if no token has this name. */
  async revoke(name: string): Promise<boolean> {
    const found = await this.database.query(
      'UPDATE _millrace_service_tokens SET revoked_at = coalesce(revoked_at, now()) WHERE name = $1 RETURNING name',
      [name],
    );
    return found.length > 0;
  }
}

function shown(record: TokenRecord): TokenRecord {
  return { ...record, expiresAt: record.expiresAt ?? undefined };
}
