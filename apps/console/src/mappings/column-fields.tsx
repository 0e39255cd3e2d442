import type { ComponentType, ReactNode } from 'react';
import { errorAt, useForm } from '../forms/draft';
import { Field } from '../forms/field';
import type { OwnFieldProps } from '../forms/own-fields';
import { isFields, type Path } from '../forms/paths';
import { aggregateFor, isWithin, type Outline, scopeAt } from './model/outline';
import { namesOf, plainOf, type Relation, sqlOf } from './model/relations';
import { quoted } from './model/sql-names';
import { SqlInput, type Suggestion } from './sql-input';
import { useOutline } from './use-outline';

// The settings of a mapping that name columns, and so get suggestions.
const SQL_ON_SOURCE = /(^|\.)(filter|expression|from\.\d+\.condition)$/;
const SQL_ON_TARGET = /(^|\.)(scope|checks\.\d+\.condition)$/;
const NAME_IN_SOURCE = /(^|\.)(sourceColumn|(incremental|split)\.column)$/;
const NAME_IN_TARGET = /^(targets\.\d+\.)?(key|scd\.(effectiveColumn|ignore|overwrite))$/;
const COLUMN_NAME = /^(targets\.\d+\.)?columns\.\d+\.name$/;

/** Returns the control for a setting that names columns. */
export function columnFieldAt(path: Path, value?: unknown): ComponentType<OwnFieldProps> | undefined {
  if (SQL_ON_SOURCE.test(path) || SQL_ON_TARGET.test(path))
    return typeof (value ?? '') === 'string' ? SqlField : undefined;
  return [NAME_IN_SOURCE, NAME_IN_TARGET, COLUMN_NAME].some((pattern) => pattern.test(path)) ? NameField : undefined;
}

export function suggestionsIn(scope: Relation): Suggestion[] {
  return namesOf(scope).map((name) => ({ label: sqlOf(scope, name), detail: name.type }));
}

/** A setting of the mapping as a whole may name the columns of any of its targets. */
function targetsAt({ outputs }: Outline, path: Path): Outline['outputs'] {
  const targets = outputs.filter((output) => output.path.startsWith('target'));
  return path.startsWith('targets') ? targets.filter((output) => isWithin(path, output.path)) : targets;
}

function suggestionsOnTarget(outline: Outline, path: Path): Suggestion[] {
  const all = targetsAt(outline, path).flatMap(({ columns, fields }) =>
    columns.map(({ name }) => quoted(name, outline.facts.quotes[String(fields.connection)] ?? '"')),
  );
  return [...new Set(all)].map((label) => ({ label }));
}

function SqlField({ onEdit, ...props }: OwnFieldProps): ReactNode {
  const { path } = props;
  const form = useForm();
  const outline = useOutline();
  const [, column] = /^((?:.*\.)?columns\.\d+)\.expression$/.exec(path) ?? [];
  const onChange = (sql: string | undefined): void => {
    const before = column === undefined ? undefined : form.get(column);
    form.set(path, sql);
    if (isFields(before)) form.set(`${column}.aggregate`, aggregateFor(sql, before, scopeAt(outline, path).quote));
    onEdit?.(sql);
  };
  const suggest = (): Suggestion[] =>
    SQL_ON_TARGET.test(path) ? suggestionsOnTarget(outline, path) : suggestionsIn(scopeAt(outline, path));
  return <SqlInput {...props} value={form.text(path)} error={errorAt(form, path)} {...{ suggest, onChange }} />;
}

function NameField(props: OwnFieldProps): ReactNode {
  return <Field {...props} suggestions={namesAt(useOutline(), props.path)} />;
}

function namesAt(outline: Outline, path: Path): string[] {
  if (!NAME_IN_SOURCE.test(path)) {
    const targets = targetsAt(outline, path);
    const columns = targets.flatMap((target) =>
      COLUMN_NAME.test(path) ? (target.facts?.columns ?? []) : target.columns,
    );
    return columns.map(({ name }) => name);
  }
  const scope = scopeAt(outline, path);
  // A cursor or a split cannot be a computed field.
  return namesOf(path.endsWith('sourceColumn') ? scope : { ...scope, computed: [] }).map((name) =>
    plainOf(scope, name),
  );
}
