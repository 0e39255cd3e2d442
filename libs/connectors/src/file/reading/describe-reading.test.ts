import { writeFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { connectors } from '#connectors';
import { Connections, sampleTable } from '#engine';
import { tempFolder } from '#testing';

test.each([
  [
    'a.csv',
    Buffer.from('\uFEFFKonto;DE02\n\nTag;Text;Betrag\n03.01.2024;Miete;-800,00\n31.01.2024;Lohn;2,50\n', 'utf16le'),
    {
      encoding: 'utf-16le',
      delimiter: ';',
      headerLine: 3,
      dates: [{ column: 'Tag', format: 'DD.MM.YYYY' }],
      decimals: [{ column: 'Betrag', mark: ',' }],
    },
  ],
  [
    'a.txt',
    '1\t2024-01-02\t01/02/2024\n2\t2024-01-03\t03/04/2024\n',
    {
      encoding: 'utf-8',
      delimiter: '\t',
      headerLine: null,
      dates: [{ column: 'column2', format: 'YYYY-MM-DD' }],
      decimals: [],
    },
  ],
  ['a.jsonl', '{"price": 1.5}\n', { encoding: 'utf-8', dates: [], decimals: [] }],
])('the sample of %s says how it was read', async (table, content, reading) => {
  const path = await tempFolder();
  await writeFile(`${path}/${table}`, content);
  const connections = new Connections(connectors, { in: { type: 'file', path } });
  expect((await sampleTable({ connection: 'in', table }, 1, connections)).reading).toEqual(reading);
});
