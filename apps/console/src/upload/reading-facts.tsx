import type { ReactNode } from 'react';
import type { TableSample } from '../api/types';
import { someOf } from '../ui/format';
import { Facts } from '../ui/values';

const COLUMNS_NAMED = 3;
const MARK_NAMES: Record<string, string> = { ',': 'Comma', ';': 'Semicolon', '\t': 'Tab', '|': 'Bar', '.': 'Point' };

function nameOfMark(mark: string): string {
  return MARK_NAMES[mark] ?? JSON.stringify(mark);
}

/** Gives each way of writing once, with the columns that have it. */
function withColumns(spellings: [column: string, spelling: string][]): string {
  const columnsOf = (wanted: string): string[] => spellings.flatMap(([column, own]) => (own === wanted ? column : []));
  return [...new Set(spellings.map(([, spelling]) => spelling))]
    .map((spelling) => `${spelling} in ${someOf(columnsOf(spelling), COLUMNS_NAMED)}`)
    .join('; ');
}

/** Says how the file was read, whether a setting decided that or its content. */
export function ReadingFacts({ reading }: { reading: NonNullable<TableSample['reading']> }): ReactNode {
  const { delimiter, encoding, headerLine, dates, decimals } = reading;
  const facts = {
    Delimiter: delimiter && nameOfMark(delimiter),
    Encoding: encoding,
    Header: headerLine === null ? 'None' : headerLine && `Row ${headerLine}`,
    Dates: withColumns(dates.map(({ column, format }) => [column, format])),
    'Decimal mark': withColumns(decimals.map(({ column, mark }) => [column, nameOfMark(mark)])),
  };
  return (
    Object.values(facts).some(Boolean) && (
      <div role="group" aria-label="How it was read" className="wraps">
        <Facts facts={facts} />
      </div>
    )
  );
}
