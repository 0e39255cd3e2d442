import {
  type ColumnSettings,
  type ComputedField,
  destinationsOf,
  mentionsName,
  MillraceError,
  runnable,
  type SourceEntry,
  type TransformStep,
  type WrittenInput,
} from '#model';

/** The settings that make the rows of one part of a mapping, with nothing that concerns their load. */
export interface MappingPart extends Pick<WrittenInput, 'source' | 'steps' | 'computed' | 'templates'> {
  /** The index of the target whose rows these are. Any other part shows the columns of its entries. */
  target?: number;
  /** The computed field that is shown before those columns. */
  field?: string;
}

const PART = /^(?:source|steps\.(\d+))(?:\.from\.(\d+))?(?:\.(filter|join))?$/;
const FIELD = /^(?:steps\.(\d+)\.)?computed\.(\d+)$/;
const TARGET = /^(?:target|targets\.(\d+))$/;

/**
 * Cuts a mapping down to what the part at `path` needs, so that an unfinished part further on does not get in the way.
 * The path is that of a source, an entry, a filter, a computed field, a step or a target. After an entry's, `.join`
 * stands for the entries up to that one, joined.
 */
export function partOf(mapping: WrittenInput, path: string): MappingPart {
  const part = cut(mapping, path);
  const from = part.source.from?.map((entry) => ({
    ...entry,
    ...{ incremental: undefined, changes: undefined, extractors: undefined, split: undefined },
  }));
  const steps = stepsReadBy(from ?? [], mapping.steps ?? []);
  return {
    ...part,
    source: { ...part.source, from, transformOn: mapping.source.transformOn ?? mapping.transformOn },
    ...(steps.length > 0 && { steps, templates: { step: mapping.templates?.step } }),
  };
}

function cut(mapping: WrittenInput, path: string): MappingPart {
  const refuse = (): never => {
    throw new MillraceError('invalid_config', `the mapping has no part "${path}"`);
  };
  const [isTarget, target = 0] = TARGET.exec(path) ?? [];
  if (isTarget) {
    if (Number(target) >= (mapping.targets?.length ?? 1)) refuse();
    return { source: mapping.source, computed: mapping.computed, target: Number(target) };
  }
  const [isField, stepOfField, fieldIndex] = FIELD.exec(path) ?? [];
  const [isPart, stepIndex = stepOfField, entryIndex, stage] = PART.exec(path) ?? [];
  if (!isField && !isPart) refuse();
  const step = stepIndex === undefined ? undefined : (mapping.steps?.[Number(stepIndex)] ?? refuse());
  const { visibleRowsOnly } = mapping.source;
  const source = step ? { from: step.from, filter: step.filter, visibleRowsOnly } : mapping.source;
  const { computed = [] } = step ?? mapping;
  const using = (rows: MappingPart['source'], field?: ComputedField): MappingPart => {
    const sql = [field?.expression, rows.filter, ...(rows.from ?? []).map(({ condition }) => condition)];
    const used = withTheirInputs(computed, (one) => one === field || mentionsName(sql.join(' '), one.name));
    return { source: rows, computed: used, field: field?.name };
  };
  if (isField) return using(source, computed[Number(fieldIndex)] ?? refuse());
  if (entryIndex === undefined) {
    if (stage === 'filter') return using(source);
    if (step) return { source: { from: [{ alias: 'step', step: step.name }], visibleRowsOnly } };
    return using({ ...source, filter: undefined });
  }
  const entry = source.from?.[Number(entryIndex)] ?? refuse();
  if (stage === 'join') return using({ from: source.from?.slice(0, Number(entryIndex) + 1), visibleRowsOnly });
  const filter = stage === 'filter' ? entry.filter : undefined;
  return { source: { from: [{ ...entry, filter, join: undefined, condition: undefined }], visibleRowsOnly } };
}

/** Returns the wanted fields and all those that they use, in their order. */
function withTheirInputs(fields: ComputedField[], isWanted: (field: ComputedField) => boolean): ComputedField[] {
  const needed = new Set(fields.filter(isWanted));
  for (const { expression } of needed)
    for (const one of fields) if (mentionsName(expression, one.name)) needed.add(one);
  return fields.filter((field) => needed.has(field));
}

function stepsReadBy(entries: SourceEntry[], steps: TransformStep[]): TransformStep[] {
  const readBy = (from: SourceEntry[]): TransformStep[] =>
    steps.filter(({ name }) => from.some(({ step }) => step === name));
  const needed = new Set(readBy(entries));
  for (const { from } of needed) for (const step of readBy(from)) needed.add(step);
  return steps.filter((step) => needed.has(step));
}

/**
 * Finds, among the sources' `columns` and the mapping's own names, those that would give away a masked value before its
 * mask acts: those that it is made from, and all that are made from them. It goes by names alone, and so errs towards
 * hiding.
 */
export function namesRevealingMasked(mapping: WrittenInput, columns: string[]): Set<string> {
  const sqlOf = ({ name, sourceColumn = name, expression = sourceColumn }: ColumnSettings): string => expression;
  const { computed = [], steps = [], targets } = mapping;
  const listed = (targets ? destinationsOf(runnable(mapping)) : [mapping]).flatMap((one) => one.columns ?? []);
  const made = [...computed, ...steps.flatMap((step) => [...(step.computed ?? []), ...step.columns])];

  const masked = new Set(listed.filter(({ mask }) => mask).map(sqlOf));
  for (const sql of masked) for (const one of made) if (mentionsName(sql, one.name)) masked.add(sqlOf(one));
  const maskedSql = [...masked].join(' ');
  const names = [...columns, ...made.map(({ name }) => name)];
  const revealing = new Set(names.filter((name) => mentionsName(maskedSql, name)));
  for (const name of revealing) for (const one of made) if (mentionsName(sqlOf(one), name)) revealing.add(one.name);
  return revealing;
}
