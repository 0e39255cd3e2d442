import { createWriteStream } from 'node:fs';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { type FileSettings, isNumber, itemAt, MillraceError } from '#model';
import type { Fields } from '#staging';
import type { FileColumn } from '#kits/files/manifests/manifest';
import { type FilledColumn, titleOf } from '../file-columns.js';
import { type FormatWriter, rowsToText, type WriteJob } from './format-writer.js';
import { DATE_FORMATS, textCell, typedCell } from './xlsx-cells.js';

const MOST_ROWS = 1_048_576;
const MOST_COLUMNS = 16_384;
const FIRST_OWN_FORMAT = 164;

const DECLARATION = '<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n';
const SCHEMAS = 'http://schemas.openxmlformats.org';
const MAIN = `xmlns="${SCHEMAS}/spreadsheetml/2006/main"`;
const RELATIONS = `${SCHEMAS}/officeDocument/2006/relationships`;
const SHEET = 'xl/worksheets/sheet1.xml';

/**
 * Writes a workbook of one sheet. Strings are inline, since a table of shared strings would have to
 * stay in memory.
 */
export function xlsxWriter(columns: FilledColumn[], { header = true }: FileSettings): FormatWriter {
  if (columns.length > MOST_COLUMNS) {
    throw new MillraceError('invalid_config', `a sheet holds at most ${MOST_COLUMNS} columns`);
  }
  const letters = columns.map((_, index) => lettersOf(index));
  let rows = 0;
  let numbersAsText = 0;
  const row = (values: Fields, cell: typeof textCell): string => {
    if (++rows > MOST_ROWS) {
      throw new MillraceError(
        'bad_value',
        `a sheet holds at most ${MOST_ROWS} rows; filter the source, or set another "format"`,
      );
    }
    const cells = values.map((value, index) =>
      value === null ? '' : `<c r="${letters[index]}${rows}"${cell(value, itemAt(columns, index))}`,
    );
    return `<row r="${rows}">${cells.join('')}</row>`;
  };
  const valueCell = (value: string, column: FileColumn): string => {
    const typed = typedCell(value, column);
    if (typed === undefined && isNumber(column.type)) numbersAsText++;
    return typed ?? textCell(value, column);
  };
  async function* sheet(job: WriteJob): AsyncGenerator<string> {
    yield `${DECLARATION}<worksheet ${MAIN}><sheetFormatPr defaultColWidth="22" defaultRowHeight="15"/><sheetData>`;
    if (header) yield row(columns.map(titleOf), textCell);
    yield* rowsToText(job, columns, (values) => row(values, valueCell));
    yield '</sheetData></worksheet>';
  }
  return {
    async write(job) {
      const zip = new (await import('yazl')).ZipFile();
      const archive = zip.outputStream as Readable;
      const fail = (error: Error): void => void archive.destroy(error);
      zip.on('error', fail);
      for (const [name, xml] of Object.entries(otherParts())) zip.addBuffer(Buffer.from(DECLARATION + xml), name);
      const text = Readable.from(sheet(job), { objectMode: false }).on('error', fail);
      zip.addReadStream(text, SHEET);
      zip.end();
      await pipeline(archive, createWriteStream(job.path)).finally(() => text.destroy());
      return numbersAsText === 0
        ? []
        : [`numbers that Excel cannot hold exactly were written as text: ${numbersAsText}`];
    },
  };
}

function lettersOf(index: number): string {
  return (index < 26 ? '' : lettersOf(Math.floor(index / 26) - 1)) + String.fromCharCode(65 + (index % 26));
}

function otherParts(): Record<string, string> {
  const relations = (targets: Record<string, string>): string => {
    const all = Object.entries(targets).map(
      ([type, to]) => `<Relationship Id="${type}" Type="${RELATIONS}/${type}" Target="${to}"/>`,
    );
    return `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${all.join('')}</Relationships>`;
  };
  const types = Object.entries({
    'xl/workbook.xml': 'sheet.main',
    [SHEET]: 'worksheet',
    'xl/styles.xml': 'styles',
  }).map(
    ([part, type]) =>
      `<Override PartName="/${part}" ContentType="application/vnd.openxmlformats-officedocument.spreadsheetml.${type}+xml"/>`,
  );
  const formats = DATE_FORMATS.map(
    (code, index) => `<numFmt numFmtId="${FIRST_OWN_FORMAT + index}" formatCode="${code}"/>`,
  );
  const styles = DATE_FORMATS.map((_, index) => `<xf numFmtId="${FIRST_OWN_FORMAT + index}" applyNumberFormat="1"/>`);
  return {
    '[Content_Types].xml': `<Types xmlns="${SCHEMAS}/package/2006/content-types"><Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>${types.join('')}</Types>`,
    '_rels/.rels': relations({ officeDocument: 'xl/workbook.xml' }),
    'xl/_rels/workbook.xml.rels': relations({ worksheet: 'worksheets/sheet1.xml', styles: 'styles.xml' }),
    'xl/workbook.xml': `<workbook ${MAIN} xmlns:r="${RELATIONS}"><sheets><sheet name="Sheet1" sheetId="1" r:id="worksheet"/></sheets></workbook>`,
    'xl/styles.xml': [
      `<styleSheet ${MAIN}><numFmts>${formats.join('')}</numFmts>`,
      '<fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>',
      '<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>',
      `<borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs><cellXfs><xf/>${styles.join('')}</cellXfs>`,
      '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>',
    ].join(''),
  };
}
