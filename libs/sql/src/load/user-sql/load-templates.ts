import { MillraceError, type Templates } from '#model';
import { fillTemplate, type TemplateValues } from '../../transform/fill-template.js';
import { type LoadContext, PENDING } from '../load-context.js';
import { attributeTo, type Change, type Outcome } from '../statement.js';

const COUNTED: [RegExp, Outcome][] = [
  [/^(insert|replace)\s+(ignore\s+)?into\s+/i, 'inserted'],
  [/^(update|merge\s+into)\s+/i, 'updated'],
  [/^delete\s+from\s+/i, 'deleted'],
];

/**
 * Runs the user's template instead of the built-in writes, after deleting the work table's rows that are not to be
 * loaded.
 */
export function writeByTemplate(context: LoadContext, kind: 'load' | 'apply'): Change[] {
  const { dialect, work, targetName: target } = context;
  const values = {
    workTable: work.name,
    keysMatch: context.key.length > 0 ? context.keysMatch() : undefined,
    change: work.columnFor('change')?.sql ?? "'U'",
  };
  const outcomeOf = (sql: string): Outcome | undefined =>
    COUNTED.find(([start]) => start.test(sql) && sql.replace(start, '').startsWith(target))?.[1];
  return [
    { sql: dialect.delete(work.name, 'w', `NOT ${PENDING}`) },
    ...templateStatements(context, kind, values).map((statement) => ({
      ...statement,
      counts: outcomeOf(statement.sql),
    })),
  ];
}

export function templateStatements(
  context: LoadContext,
  kind: Exclude<keyof Templates, 'step'>,
  values: Partial<TemplateValues>,
): Change[] {
  const { dialect, load, facts, targetName: target } = context;
  const filled = fillTemplate(dialect, kind, load.templates?.[kind] ?? {}, {
    target,
    columns: load.transform.map(({ target: { name }, tags }) => ({ name, tags })),
    key: load.key.columns,
    runId: dialect.literal(facts.runId),
    instant: dialect.valueLiteral(facts.instant, dialect.declaredAs('', 'timestamptz')),
    ...values,
  });
  return dialect.userSql.splitStatements(filled).map((sql) => {
    if (!dialect.endsTransaction(sql)) return { sql, explain: attributeTo(`templates.${kind}`) };
    const cause = `"${sql.slice(0, 30)}" would end the transaction, in which the rows and the watermark must commit together`;
    throw new MillraceError('invalid_config', `templates.${kind}: ${cause}; put it in preSql or postSql`);
  });
}
