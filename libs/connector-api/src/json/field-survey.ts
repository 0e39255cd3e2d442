import { type ColumnType, commonType, fitValue, NO_VALUES, TEXT, withoutExponent } from '#model';
import { formOf, type JsonKind, kindOf, textOf } from '#kits/records/json-record';
import { DateFormat, ISO_SYNTAXES } from '#kits/values/date-formats';
import { NumberFormat } from '#kits/values/number-formats';
import { BOOLEAN, type ValueFormat, type ValueKind } from '#kits/values/value-format';

const PLAIN_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const USUAL_INSTANT = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:(\.\d*[1-9])0*|\.0+)?Z$/;

/** Finds the type that holds all values of one field unchanged, by the rules and the formats of JSON Lines. */
export class FieldSurvey {
  private readonly kinds = new Set<JsonKind>();
  private formats?: ValueFormat[];

  /** `loadedKind` is set if the target has the field as such a column. Strings are then read as that kind too. */
  constructor(readonly loadedKind?: ValueKind) {}

  add(json: string): void {
    if (json === 'null' || (json === '""' && this.loadedKind)) return;
    const kind = kindOf(json);
    this.kinds.add(kind);
    const formats = (this.formats ??= formatsOf(this.loadedKind ?? kind, this.loadedKind !== undefined));
    if (formats.length === 0) return;
    const text = textOf(json);
    // A file's formats take currencies and grouped digits, which would need converting.
    const isPlain = kind !== 'string' || this.loadedKind !== 'number' || PLAIN_NUMBER.test(text);
    let kept = 0;
    for (const format of formats) if (isPlain && format.accepts(text)) formats[kept++] = format;
    formats.length = kept;
  }

  /** Undefined if a value does not fit the `loadedKind`. */
  get type(): ColumnType | undefined {
    const form = formOf(this.kinds);
    if (form === undefined) return NO_VALUES;
    const typed = commonType(this.formats?.[0]?.typed()?.type ?? '');
    if (this.loadedKind) return typed;
    return form === 'nested' ? { kind: 'json' } : form === 'mixed' ? TEXT : (typed ?? TEXT);
  }
}

function formatsOf(kind: ValueKind | JsonKind, isLoaded: boolean): ValueFormat[] {
  if (kind === 'number') return [new NumberFormat('.', true, isLoaded)];
  if (kind === 'boolean') return [BOOLEAN];
  return kind === 'nested' ? [] : ISO_SYNTAXES.map((syntax) => new DateFormat(syntax));
}

/** Returns what converts a JSON text, which the survey has accepted for this type, to the type's text form. */
export function converterTo(type: ColumnType): (json: string) => string | null {
  if (type.kind === 'json') return (json) => json;
  if (type.kind === 'text') return textOf;
  if (type.kind === 'boolean') return (json) => textOf(json).toLowerCase() || null;
  if (type.kind === 'integer' || type.kind === 'decimal') {
    return (json) => {
      const text = textOf(json);
      return /e/i.test(text) ? (withoutExponent(text) ?? text) : text || null;
    };
  }
  if (type.kind !== 'date' && !('precision' in type)) return (json) => textOf(json) || null;
  return (json) => {
    const text = textOf(json);
    const usual = USUAL_INSTANT.exec(text);
    if (usual) return `${text.slice(0, 10)} ${text.slice(11, 19)}${usual[1] ?? ''}+00`;
    const padded = text
      .replace(/^(.{11})(\d:)/, (_, day: string, hour: string) => `${day}0${hour}`)
      .replace(' UTC', 'Z');
    return text === '' ? null : (fitValue(padded, TEXT, type, {}) ?? text);
  };
}
