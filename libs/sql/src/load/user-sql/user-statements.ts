import type { LoadPlan } from '#model';
import type { Dialect } from '../../dialect.js';
import { attributeTo, type Change } from '../statement.js';

export interface UserStatements {
  inside: Change[];
  outside: Change[];
}

/**
 * Splits `preSql` or `postSql` into statements. They run inside the apply transaction, and so exactly once. If one of
 * them cannot, all run outside it to keep their order.
 */
export function userStatements(dialect: Dialect, load: LoadPlan, setting: 'preSql' | 'postSql'): UserStatements {
  const statements = load[setting].flatMap((sql) => dialect.userSql.splitStatements(sql));
  const changes = statements.map((sql) => ({ sql, explain: attributeTo(setting) }));
  return statements.some((sql) => dialect.endsTransaction(sql))
    ? { inside: [], outside: changes }
    : { inside: changes, outside: [] };
}
