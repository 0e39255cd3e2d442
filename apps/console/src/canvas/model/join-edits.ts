import { type Fields, type Path, textIn, withValue } from '../../forms/paths';
import { type Outline, relationAt } from '../../mappings/model/outline';
import { type Entry, type Reference, referencesIn, sqlOf } from '../../mappings/model/relations';
import { bothOf } from '../../mappings/model/sql-names';
import type { Added } from './node-edits';

/** Two columns that are to be equal. */
export type Pair = [Reference, Reference];

/** Joins two entries on the equality of these columns. The condition goes to the later entry, whose join is returned. */
export function joinOn(outline: Outline, pairs: Pair[]): Added {
  const owners = pairs.flat().map(({ owner }) => owner);
  const relation = relationAt(outline, owners[0] ?? '');
  const { entries } = relation;
  const [earlier, later] = entries.filter(({ path }) => owners.includes(path)) as [Entry, Entry];
  const [first, last] = [entries.indexOf(earlier), entries.indexOf(later)];
  const conditionOf = ({ fields }: Entry): string | undefined => textIn(fields, 'condition');
  const isNeeded = entries.some((entry) =>
    referencesIn(relation, conditionOf(entry)).some(({ owner }) => owner === earlier.path),
  );
  // An entry that is not joined yet moves behind one that is, since a condition can name only the entries before it.
  const moves = first > 0 && conditionOf(earlier) === undefined && conditionOf(later) !== undefined && !isNeeded;
  const joined = moves ? earlier : later;
  const condition = pairs.reduce<string | undefined>((sql, pair) => {
    const sides = pair[0].owner === joined.path ? pair : pair.toReversed();
    const equality = sides.map((side) => sqlOf(relation, side)).join(' = ');
    return sql?.split(' AND ').includes(equality) ? sql : bothOf(sql, equality);
  }, conditionOf(joined));
  const from = entries.filter((entry) => entry !== joined).map(({ fields }) => fields);
  const draft = withValue(
    outline.draft,
    `${relation.path}.from`,
    from.toSpliced(last, 0, { ...joined.fields, condition }),
  );
  return { draft, path: `${relation.path}.from.${last}.join` };
}

/** Lists the joins that foreign keys suggest between this entry and the others, while it has no condition. */
export function suggestedJoins(outline: Outline, path: Path): Pair[][] {
  const { entries } = relationAt(outline, path);
  const index = entries.findIndex((entry) => entry.path === path);
  const entry = entries[index];
  if (!entry || entry.fields.condition !== undefined) return [];
  const between = (child: Entry, parent: Entry): Pair[][] => {
    const { schema, name } = parent.facts?.table ?? {};
    const keys = child.fields.connection === parent.fields.connection ? (child.facts?.foreignKeys ?? []) : [];
    return keys
      .filter((key) => key.parent.schema === schema && key.parent.name === name)
      .map(({ columns, parentColumns }) =>
        columns.map((column, at) => [
          { owner: child.path, column },
          { owner: parent.path, column: parentColumns[at] ?? '' },
        ]),
      );
  };
  const others = entries.filter((other, at) => !other.isTest && (at < index || (at > index && other.fields.condition)));
  return index === 0 ? [] : others.flatMap((other) => [...between(entry, other), ...between(other, entry)]);
}

/** Returns the draft without the condition and the kind of an entry's join. */
export function unjoined(draft: Fields, path: Path): Fields {
  return withValue(withValue(draft, `${path}.condition`, undefined), `${path}.join`, undefined);
}
