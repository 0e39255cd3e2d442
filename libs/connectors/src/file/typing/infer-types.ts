import { type FileSettings, showValue } from '#model';
import type { Dialect } from '#sql';
import type { Session } from '#kits/database/session';
import { type FileColumn, NO_VALUES_SQL, type TypingHints } from '../reading/format-reader.js';
import { ISO_FORMATS, otherDateFormats } from './date-formats.js';
import { JSON_NUMBER_FORMATS, numberFormats } from './number-formats.js';
import { BOOLEAN, type ValueFormat, type Typed } from './value-format.js';
import { ColumnSurveyor, type Survey } from './survey-columns.js';

export interface TextTable {
  relation: string;
  /** Each `sql` is the name of a text column of `relation`. */
  columns: FileColumn[];
  /** The delimiters that the table's files use. */
  delimiters: string[];
}

/** The types other than text that the file format allows a value to be inferred as. */
export type Meaning = 'any' | 'date' | 'json number';

/**
 * The result of inference for one column. It stays text unless `typed` is set, and `doubt` becomes
 * a warning.
 */
interface Inference {
  typed?: Typed;
  doubt?: string;
}

interface NumberConventions extends Pick<FileSettings, 'decimal'> {
  usesPoints: boolean;
  commasSeparate: boolean;
}

/**
 * Gives each column the type that holds all its values unchanged. A column whose values are
 * ambiguous stays text.
 */
export async function inferTypes(
  session: Pick<Session, 'query' | 'dialect'>,
  { relation, columns, delimiters }: TextTable,
  settings: FileSettings,
  hints: TypingHints,
  meaning: Meaning = 'any',
): Promise<{ columns: FileColumn[]; warnings: string[] }> {
  const surveyor = new ColumnSurveyor(session, relation);
  const surveyed = columns.filter(({ name }) => !hints.keepsText(name));
  const fields = surveyed.map(({ sql }) => sql);
  const surveys = await surveyor.survey(fields, formatsOf(meaning, session.dialect, settings));
  const unmatched = fields.filter((_, index) => meaning === 'any' && surveys[index]?.matches.length === 0);
  const oddValues = await surveyor.oddValues(unmatched);
  const marksInFile = new Set(surveys.flatMap((survey) => onlyOne(decimalMarksOf(survey))));
  const separatedBy = (mark: string): boolean => delimiters.some((delimiter) => delimiter.startsWith(mark));
  const conventions: NumberConventions = {
    decimal: meaning === 'json number' ? '.' : settings.decimal,
    usesPoints: !marksInFile.has(',') && (marksInFile.has('.') || !separatedBy(';')),
    commasSeparate: separatedBy(','),
  };

  const warnings: string[] = [];
  const typedColumns = columns.map((column): FileColumn => {
    const { name, sql } = column;
    const survey = surveys[surveyed.indexOf(column)];
    if (!survey) return column;
    const earlier = hints.earlierFormatOf(name);
    if (survey.example === null && survey.placeholder === null) return { name, sql: NO_VALUES_SQL, spelling: earlier };
    const inference = inferDate(survey, settings, earlier) ?? inferNumber(survey, conventions, earlier);
    const doubt =
      inference.doubt ?? (inference.typed ? doubtAboutPlaceholder(survey) : doubtAboutOdd(oddValues.get(sql)));
    if (doubt) warnings.push(`column "${name}" stays text: ${doubt}`);
    if (!inference.typed || doubt) return column;
    const { dateFormat, decimalMark } = inference.typed;
    return { name, sql: inference.typed.convert(sql), spelling: dateFormat ?? decimalMark ?? earlier };
  });
  return { columns: typedColumns, warnings };
}

function formatsOf(meaning: Meaning, dialect: Dialect, settings: FileSettings): ValueFormat[] {
  if (meaning === 'json number') return JSON_NUMBER_FORMATS;
  const dates = [...ISO_FORMATS, ...otherDateFormats(dialect, settings)];
  return meaning === 'date' ? dates : [BOOLEAN, ...dates, ...numberFormats(settings)];
}

/** Returns undefined if the values are not dates. */
function inferDate(
  { example, matches }: Survey,
  { dateFormat }: FileSettings,
  earlier?: string,
): Inference | undefined {
  const dates = matches.filter(({ format }) => format.kind === 'date');
  const fitting = dates.filter(({ typed }) => typed);
  const [first] = fitting;
  if (!first) {
    // With %Y%m%d, any number of eight digits looks like a date.
    if (dates.length === 0 || matches.length > dates.length) return undefined;
    const reason = dateFormat
      ? 'are not all dates by "dateFormat"'
      : 'are not all clear dates; correct them, or set "dateFormat"';
    return { doubt: `values such as "${example}" ${reason}` };
  }
  const asBefore = fitting.find(({ typed }) => earlier !== undefined && typed?.dateFormat === earlier);
  if (asBefore) return { typed: asBefore.typed };
  // Several formats may match with the same result, as with "May". They conflict only if the value
  // begins with a day or month in digits.
  if (fitting.length > 1 && /^\d\d?\D\d/.test(example ?? '')) {
    return { doubt: `"${example}" may have the day or the month first; set "dateFormat"` };
  }
  return { typed: first.typed };
}

function inferNumber(
  survey: Survey,
  { decimal, usesPoints, commasSeparate }: NumberConventions,
  earlier?: string,
): Inference {
  // The matches are ordered with the simplest format first.
  const typed = survey.matches.find((match) => match.typed)?.typed;
  if (!typed?.decimalMark || decimal) return { typed };
  const asBefore = survey.matches.find((match) => earlier !== undefined && match.typed?.decimalMark === earlier);
  if (asBefore) return { typed: asBefore.typed };
  const twoWays = decimalMarksOf(survey).length > 1 && !(typed.decimalMark === '.' && usesPoints);
  // In a comma-separated file, "1,2" may just as well be a list.
  const mayBeList = typed.decimalMark === ',' && commasSeparate;
  if (!twoWays && !mayBeList && !typed.doubtful) return { typed };
  return {
    doubt: `values such as "${survey.example}" can be read in more than one way; if they are numbers, set "decimal"`,
  };
}

/** The decimal marks under which all the values are numbers. Plain integers have none. */
function decimalMarksOf({ matches }: Survey): string[] {
  const marks = matches.flatMap(({ typed }) => (typed ? [typed.decimalMark] : []));
  return marks.includes(undefined) ? [] : [...new Set(marks.filter((mark) => mark !== undefined))];
}

function onlyOne<T>(items: T[]): T[] {
  return items.length === 1 ? items : [];
}

function doubtAboutPlaceholder({ example, placeholder }: Survey): string | undefined {
  if (placeholder === null) return undefined;
  return `it holds "${placeholder}" among values such as "${example}"; if that means NULL, set "nullText" to it`;
}

function doubtAboutOdd(value: string | undefined): string | undefined {
  // A leading zero or plus marks a code, which is rightly text.
  if (value === undefined || /^[0+]\d/.test(value)) return undefined;
  const remedy = 'correct the file, or set "nullText" if that means NULL';
  return `most values look like numbers or dates, but ${showValue(value)} is not a plain one; ${remedy}`;
}
