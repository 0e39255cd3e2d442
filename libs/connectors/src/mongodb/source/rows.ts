import { MillraceError } from '#connector-api';
import { type Fields as Row, withoutExponent } from '#connector-api/values';
import { Elements } from './bson.js';
import { orderOf } from './cursor-order.js';
import type { Field, Fields } from './fields.js';
import { jsonOf, Kind, kindOf, textOf, typeOf } from './values.js';

/** Matches the strings that could be taken for the text of another type, or for a string in quotes. */
const LIKE_ANOTHER_TYPE =
  /^(-?[\d.]+(e[+-]\d+)?|NaN|-?Infinity|true|false|[\da-f]{24}|[\da-f-]{36}|\d+-\d\d-\d\d .*\+00.*|[{["\\].*)$/s;

interface Slot {
  /** The kinds of value that the field's column holds. */
  holds: number;
  /** Its place in a row, or -1 if it is not wanted. */
  place: number;
  isDecimal: boolean;
}

/** Turns documents into rows of text. */
export class RowMaker {
  private readonly slots: Slot[];
  private readonly hasMixedIds: boolean;

  /** `order` is a cursor's field, and the place for the text by which its values sort. */
  constructor(
    private readonly fields: Fields,
    private readonly names: string[],
    private readonly order?: { field: Field; place: number },
  ) {
    const places = new Map(fields.columns().map(({ field, column }) => [field, names.indexOf(column.name)]));
    this.hasMixedIds = typeOf(fields.id.kinds).name === 'mixed';
    this.slots = fields.all.map((field) => {
      const { holds, type } = typeOf(field.kinds);
      const mayBeNull = field !== fields.id || (field.kinds & Kind.null) > 0;
      return {
        holds: mayBeNull ? holds : holds & ~Kind.null,
        place: places.get(field) ?? -1,
        isDecimal: type.kind === 'decimal',
      };
    });
  }

  /** Throws `plan_outdated` if the document has a field or a type that the plan does not know. */
  rowOf(document: Buffer): Row {
    const row: Row = this.names.map(() => null);
    this.fill(row, new Elements(document), this.fields.root);
    return row;
  }

  private fill(row: Row, elements: Elements, parent: Field | undefined): void {
    const { fields, order } = this;
    for (let field: Field | undefined; elements.next();) {
      field = parent?.childFor(elements, field);
      if (fields.isFlattened(field, elements)) {
        this.fill(row, elements.inner, field);
        continue;
      }
      const [kind, slot] = [kindOf(elements), field && this.slots[field.index]];
      if (!slot && kind === Kind.null) continue;
      if (!slot || !(slot.holds & kind))
        throw new MillraceError(
          'plan_outdated',
          `the field "${elements.name}" has appeared or changed its type during the run`,
        );
      if (field === order?.field && order && kind !== Kind.null) row[order.place] = orderOf(elements, kind);
      if (slot.place < 0) continue;
      const text = field === fields.id && this.hasMixedIds ? this.mixedIdText(elements, kind) : textOf(elements, kind);
      row[slot.place] = slot.isDecimal && kind === Kind.double && text ? (withoutExponent(text) ?? text) : text;
    }
  }

  /**
   * The number 1 and the string "1" are two keys, and must have two texts. The keys that were loaded before the types
   * were mixed keep theirs, and the others are written as JSON where that is needed.
   */
  private mixedIdText(element: Elements, kind: number): string | null {
    const text = textOf(element, kind);
    if (this.fields.hadOnlyStringIds)
      return kind === Kind.string || text === null ? text : `{"_id":${jsonOf(element)}}`;
    return kind === Kind.string && LIKE_ANOTHER_TYPE.test(text ?? '') ? jsonOf(element) : text;
  }
}
