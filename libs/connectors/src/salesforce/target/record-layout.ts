import { type Column, type LoadedColumn, type LoadPlan, MillraceError, withoutExponent } from '#model';
import type { Fields } from '#staging';
import { fitsBulk, IDENTIFIES } from '../fields.js';

/** Bulk API reads this text as NULL, and has no way to escape it. */
export const NULL_TEXT = '#N/A';

export type Operation = 'insert' | 'upsert' | 'delete';

export function operationOf({ rules }: LoadPlan): Operation {
  return rules.ifExists === 'update' ? 'upsert' : rules.ifExists === 'delete' ? 'delete' : 'insert';
}

/**
 * The loaded columns that are sent. Id is sent only as a key, since Salesforce assigns the ids of
 * new records.
 */
export function sentColumns(load: LoadPlan): LoadedColumn[] {
  const byId = operationOf(load) !== 'insert' && load.key.columns.includes('Id');
  return load.transform.filter(({ target }) => byId || target.name !== 'Id');
}

/** Throws if Salesforce cannot do the load, before any row is read. */
export function checkLoad(load: LoadPlan): void {
  const object = load.stateKey.table.name;
  const fields = sentColumns(load).map(({ target }) => target);
  const unfit = fields.find(({ native }) => !fitsBulk({ type: native.name }));
  const [key, another] = fields.filter(({ name }) => load.key.columns.includes(name));
  const problems: [found: unknown, message: string][] = [
    [load.emptying, 'Millrace does not empty a Salesforce object, nor replace a range in it'],
    [fields.length === 0, `no column goes into a field of ${object} that can be written`],
    [unfit, `Bulk API cannot write the ${unfit?.native.name} field ${unfit?.name}; leave it out`],
    [
      operationOf(load) !== 'insert' && (another ?? key?.attributes !== IDENTIFIES),
      `"key" must be one field of ${object}, its Id or an External ID`,
    ],
  ];
  const [, message] = problems.find(([found]) => found) ?? [];
  if (message) throw new MillraceError('invalid_config', message);
}

export function csvLine(values: string[]): string {
  return `${values.map((value) => `"${value.replaceAll('"', '""')}"`).join(',')}\n`;
}

/**
 * Formats a row. An upsert sends NULL explicitly, since an empty field would keep the existing
 * value. An insert sends an empty field, so that the default applies.
 */
export function valuesToSend(fields: Fields, columns: LoadedColumn[], operation: Operation): string[] {
  return columns.map(({ column, target }) => {
    const value = fields[column];
    return value ? inSalesforceFormat(value, target) : operation === 'upsert' ? NULL_TEXT : '';
  });
}

function inSalesforceFormat(value: string, { type }: Column): string {
  if (type.kind === 'decimal') return withoutExponent(value) ?? value;
  if (type.kind !== 'timestamptz' && type.kind !== 'time') return value;
  const clock = /(\d\d:\d\d:\d\d)(?:\.(\d{1,3})0*)?(?:\+00)?$/;
  return value
    .replace(' ', 'T')
    .replace(clock, (_, time: string, part = '') => `${time}.${String(part).padEnd(3, '0')}Z`);
}
