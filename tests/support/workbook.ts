import { zipOf } from '../../libs/connectors/src/file/tests/archives.js';

/** Makes the least workbook that has these sheets, by their names. A string is a text cell, and needs no escaping. */
export function workbookWith(sheets: Record<string, (string | number)[][]>): Promise<Buffer> {
  const cell = (value: string | number) =>
    typeof value === 'number' ? `<c><v>${value}</v></c>` : `<c t="inlineStr"><is><t>${value}</t></is></c>`;
  const sheet = (rows: (string | number)[][]) =>
    `<worksheet><sheetData>${rows.map((row) => `<row>${row.map(cell).join('')}</row>`).join('')}</sheetData></worksheet>`;
  const each = (element: (name: string, index: number) => string) => Object.keys(sheets).map(element).join('');
  const link = (id: string, type: string, target: string) =>
    `<Relationship Id="${id}" Type="x/${type}" Target="${target}"/>`;
  return zipOf({
    '_rels/.rels': `<Relationships>${link('book', 'officeDocument', 'xl/workbook.xml')}</Relationships>`,
    'xl/workbook.xml': `<workbook><sheets>${each((name, index) => `<sheet name="${name}" r:id="s${index}"/>`)}</sheets></workbook>`,
    'xl/_rels/workbook.xml.rels': `<Relationships>${each((_, index) => link(`s${index}`, 'worksheet', `${index}.xml`))}</Relationships>`,
    ...Object.fromEntries(Object.values(sheets).map((rows, index) => [`xl/${index}.xml`, sheet(rows)])),
  });
}
