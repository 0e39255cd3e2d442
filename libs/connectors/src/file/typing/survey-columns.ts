import { itemAt } from '#model';
import type { Session } from '#kits/database/session';
import type { ValueFormat, Typed } from './value-format.js';

/** Common ways to write "no value". They become NULL only if `nullText` says so. */
const PLACEHOLDER = '|-|NULL|null|\\\\N|NA|#?N/A|n/a|NaN|None';

/** DuckDB's memory grows with every expression of a query, so a wide file takes several passes. */
const PROBES_PER_PASS = 50;

const SAMPLE_ROWS = 1_000;
const PLAIN_VALUE = '-?(0|[1-9][0-9]*)([.][0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9:]+)?';
/**
 * Also matches numbers with spaces, a currency, a percent sign, an exponent or an accountant's
 * minus.
 */
const LOOSE_VALUE =
  ' *([-−(]?[$€£]? ?[0-9][0-9,]*([.][0-9]+)?([eE][+-][0-9]+)? ?[-)%$€£]?|[0-9]{4}-[0-9]{2}-[0-9]{2}([T ].*)?) *';

/** What all the values of a column have in common. */
export interface Survey {
  /** Null if there is no value other than a placeholder. */
  example: string | null;
  placeholder: string | null;
  /**
   * The formats that all values except placeholders match, in the order given, up to the first
   * unambiguous one.
   */
  matches: { format: ValueFormat; typed: Typed | undefined }[];
}

interface Trial {
  field: string;
  format: ValueFormat;
  survey: Survey;
}

/** Aggregates over one field, in which `value` is its text unless that is a placeholder. */
interface Probe {
  field: string;
  aggregates(value: string): string[];
}

/** Finds the formats of the values in the text columns of `relation`, from all its rows. */
export class ColumnSurveyor {
  constructor(
    private readonly session: Pick<Session, 'query' | 'dialect'>,
    private readonly relation: string,
  ) {}

  /**
   * A column's minimum and maximum rule out most formats, and the first remaining format usually
   * decides the type.
   */
  async survey(fields: string[], formats: ValueFormat[]): Promise<Survey[]> {
    const extremes = await this.probe(
      fields.map((field) => ({
        field,
        aggregates: (value) => [`min(${value})`, `max(${value})`, `min(CASE WHEN ${value} IS NULL THEN ${field} END)`],
      })),
    );
    const compiled = formats.map((format) => ({ format, whole: new RegExp(`^(?:${format.pattern})$`) }));
    const columns = extremes.map(([least = null, greatest, placeholder = null], index) => {
      const survey: Survey = { example: least, placeholder, matches: [] };
      const trials = compiled
        .filter(({ whole }) => least && greatest && whole.test(least) && whole.test(greatest))
        .map(({ format }): Trial => ({ field: itemAt(fields, index), format, survey }));
      return { survey, trials };
    });
    await this.attempt(columns.flatMap(({ trials }) => trials.slice(0, 1)));
    await this.attempt(
      columns.flatMap(({ survey, trials }) => (survey.matches[0]?.typed?.unambiguous ? [] : trials.slice(1))),
    );
    return columns.map(({ survey }) => survey);
  }

  /**
   * For each field whose first rows mostly look like numbers or dates, finds a value that is not a
   * plain one.
   */
  async oddValues(fields: string[]): Promise<Map<string, string>> {
    const sample = new ColumnSurveyor(this.session, `(SELECT * FROM ${this.relation} LIMIT ${SAMPLE_ROWS})`);
    const looksTyped = await sample.probe(
      fields.map((field) => ({
        field,
        aggregates: (value) => [`count_if(regexp_full_match(${value}, '${LOOSE_VALUE}')) * 2 > count(${value})`],
      })),
    );
    const suspects = fields.filter((_, index) => looksTyped[index]?.[0] === 'true');
    const odd = await this.probe(
      suspects.map((field) => ({
        field,
        aggregates: (value) => [`min(CASE WHEN NOT regexp_full_match(${value}, '${PLAIN_VALUE}') THEN ${value} END)`],
      })),
    );
    return new Map(odd.flatMap(([value], index) => (value ? [[itemAt(suspects, index), value]] : [])));
  }

  private async attempt(trials: Trial[]): Promise<void> {
    const results = await this.probe(
      trials.map(({ field, format }) => ({
        field,
        aggregates: (value) => [
          `bool_and(regexp_full_match(${value}, ${this.session.dialect.literal(format.pattern)}))`,
          ...format.measures(value),
        ],
      })),
    );
    for (const [index, { format, survey }] of trials.entries()) {
      const [allMatch, ...measured] = itemAt(results, index);
      if (allMatch === 'true') survey.matches.push({ format, typed: format.typeOf(measured) });
    }
  }

  private async probe(probes: Probe[]): Promise<(string | null)[][]> {
    const results: (string | null)[][] = [];
    for (let at = 0; at < probes.length; at += PROBES_PER_PASS) {
      const batch = probes.slice(at, at + PROBES_PER_PASS);
      const values = [...new Set(batch.map(({ field }) => field))].map(
        (field) =>
          `${field}, CASE WHEN strlen(${field}) <= 4 AND regexp_full_match(${field}, '${PLACEHOLDER}') THEN NULL ELSE ${field} END AS ${field}_value`,
      );
      const groups = batch.map((probe) => probe.aggregates(`${probe.field}_value`));
      const sql = `SELECT ${groups.flat().join(', ')} FROM (SELECT ${values.join(', ')} FROM ${this.relation})`;
      const row = [...itemAt(await this.session.query(sql), 0)];
      results.push(...groups.map(({ length }) => row.splice(0, length)));
    }
    return results;
  }
}
