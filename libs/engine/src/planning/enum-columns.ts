import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { addedColumn, type Column, type Enumeration, labelsOf, type NamedType, TEXT } from '#model';
import type { PlanFacts } from './plan-facts.js';

/** PostgreSQL's limit for the name of a type, and for a label. */
export const LONGEST_NAME_BYTES = 63;
/** With a suffix of nine characters, a type's name stays within that limit. */
const LONGEST_STEM_BYTES = 54;
const STEM_CHARACTERS = Math.floor(LONGEST_STEM_BYTES / 4);

/** Gives the enum columns of a source their types in a target that has enums. */
export class EnumColumns {
  /** The types that this load will create, beginning with the row type of its table. */
  private readonly created: NamedType[];

  constructor(private readonly facts: PlanFacts) {
    this.created = [{ name: facts.target.table.name }];
  }

  /** Returns a new enum column, or undefined if the source column is no enum or the target has no enums. */
  newColumn({ name, enumeration: source }: Column): Column | undefined {
    const {
      target,
      capabilities: { sql },
    } = this.facts;
    const { schema } = target.table;
    if (!source || !target.types || !sql || schema === undefined) return undefined;
    const types = [...target.types, ...this.created];
    const labels = labelsOf(source);
    const copy = types.find(({ copyOf }) => copyOf === source.identity);
    const namesake = types.find((type) => type.name === source.type.name);
    // The copy of another source type is not reused, since renaming a label of that type must not change these rows.
    const isUsersOwn = !copy && namesake?.copyOf === undefined && isDeepStrictEqual(namesake?.labels, labels);
    const type = { schema, name: copy?.name ?? (isUsersOwn ? source.type.name : unusedName(source, types)) };
    if (!copy && !isUsersOwn) this.created.push({ name: type.name, copyOf: source.identity });
    const { system } = this.facts.capabilities.storedAs(addedColumn(name, TEXT)).native;
    const typeName = [schema, type.name].map((part) => sql.identifier(part)).join('.');
    return {
      name,
      nullable: true,
      type: { kind: 'other' },
      native: { system, name: `${typeName}${source.isArray ? '[]' : ''}`, builtIn: false },
      enumChange: isUsersOwn ? undefined : { type, source },
    };
  }

  /**
   * Returns the column with the change that its enum needs. A type that a user made gets only the source's new labels.
   */
  withEnumChange(existing: Column, { enumeration: source }: Column, previous: Column | undefined): Column {
    const present = existing.enumeration;
    if (!source || !present || isDeepStrictEqual(labelsOf(source), labelsOf(present))) return existing;
    const { type, copyOf } = present;
    if (source.isInline) {
      const missing = labelsOf(source).filter((label) => !labelsOf(present).includes(label));
      return missing.length > 0 ? { ...existing, enumChange: { type, source, add: missing } } : existing;
    }
    if (copyOf === source.identity) return { ...existing, enumChange: { type, source } };
    const known = [...labelsOf(present), ...(copyOf === undefined ? labelsOf(previous?.enumeration ?? source) : [])];
    const add = labelsOf(source).filter((label) => !known.includes(label));
    return add.length > 0 ? { ...existing, enumChange: { type, source, add } } : existing;
  }
}

/** Whether a label was renamed since the last run, while the rows of the target's column keep the old one. */
export function keepsOldLabels(before: Column | undefined, now: Column, target: Column): boolean {
  const [old, source] = [before?.enumeration, now.enumeration];
  if (!old || !source || old.identity !== source.identity) return false;
  if (target.enumChange && !target.enumChange.add) return false;
  if (
    target.enumeration?.copyOf === source.identity &&
    isDeepStrictEqual(labelsOf(target.enumeration), labelsOf(source))
  )
    return false;
  return old.labels.some(({ id, text }) => source.labels.some((label) => label.id === id && label.text !== text));
}

/** Whether the column would sort two labels the other way round than its source does. */
export function sortsDifferently(
  { enumeration: present, enumChange }: Column,
  { enumeration: source }: Column,
): boolean {
  if (!present || !source || (enumChange && !enumChange.add)) return false;
  const shared = (of: Enumeration, other: Enumeration): string[] =>
    labelsOf(of).filter((label) => labelsOf(other).includes(label));
  return !isDeepStrictEqual(shared(present, source), shared(source, present));
}

function unusedName({ type: { name }, identity }: Enumeration, types: NamedType[]): string {
  const stem = Buffer.byteLength(name) > LONGEST_STEM_BYTES ? [...name].slice(0, STEM_CHARACTERS).join('') : name;
  let candidate = name;
  while (Buffer.byteLength(candidate) > LONGEST_NAME_BYTES || types.some((type) => type.name === candidate)) {
    candidate = `${stem}_${createHash('sha256').update(`${identity} ${candidate}`).digest('hex').slice(0, 8)}`;
  }
  return candidate;
}
