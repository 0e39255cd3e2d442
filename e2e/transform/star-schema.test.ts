import { appendFile, cp } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { millrace, tempFolder } from '#testing';
import { checkoutPath } from '../../testing/checkout-path.js';
import { duckDbRows } from '../support/databases.js';
import { runsOf } from '../support/project-folder.js';

const FIGURES = `SELECT concat_ws(' ', month, region, category, units, revenue)
  FROM fact_sales JOIN dim_customer USING (customer_key) ORDER BY 1`;

test('the example builds a dimension and a fact, and changes neither when the fact fails', async () => {
  const folder = await tempFolder();
  await cp(checkoutPath('examples/star-schema'), folder, {
    recursive: true,
    filter: (path) => !path.includes('.duckdb'),
  });
  const cli = (command, name) => millrace([command, join(folder, 'millrace.yaml'), name, '--json']);
  const warehouse = async (sql) => (await duckDbRows(join(folder, 'warehouse.duckdb'), sql)).flat();
  const figures = [
    '2025-01-01 North Drinks 14 73.00',
    '2025-02-01 North Food 5 10.50',
    '2025-02-01 South Drinks 2 14.50',
    '2025-02-01 West Food 20 40.00',
  ];

  const first = await cli('run', 'star');
  expect(first.code, first.stdout).toBe(0);
  expect(await warehouse(FIGURES)).toEqual(figures);
  expect(JSON.parse((await cli('verify', 'fact_sales')).stdout)).toMatchObject({
    status: 'equal',
    rows: { source: 4 },
  });

  await appendFile(join(folder, 'incoming/customer.csv'), '2,Hilltop School,East,2025-02-01\n');
  await appendFile(join(folder, 'incoming/order_line.csv'), '7,2025-03-01,2,10,1,0.005\n');
  const failed = await cli('run', 'star');
  expect(failed.code).toBe(1);
  expect(runsOf(failed)).toMatchObject({
    fill_shop: { status: 'succeeded' },
    dim_customer: { status: 'cancelled' },
    fact_sales: { status: 'failed', error: { message: expect.stringContaining('"4.495" does not fit') } },
  });
  expect(await warehouse('SELECT count(*) FROM dim_customer')).toEqual(['3']);
  expect(await warehouse(FIGURES)).toEqual(figures);
});
