import { Binary, Decimal128, Double, Long, MinKey, ObjectId, Timestamp, UUID } from 'mongodb';
import { describe, expect, test } from 'vitest';
import { THOROUGH } from '#testing';
import { expectConformance } from '../../../../../tests/support/built-in-conformance.js';
import { useMongodb } from '../../../../../tests/support/mongodb.js';
import { counts, Route } from '../../../../../tests/support/route.js';
import { canStartMongodb } from '../../../../../tests/support/servers/mongodb.js';
import { CDC, fromDocuments, numbered, shown, typesOf } from './routes.js';

const OID = '65f1c0de0000000000000001';
const UID = 'f81d4fae-7dec-41d0-a765-00a0c91e6bf6';
const decimal = (text) => Decimal128.fromString(text);

/** A field's values, and the type and the values that PostgreSQL must get. */
const FIELDS: [unknown[], string, string[]][] = [
  [[1, Long.MIN_VALUE, 9007199254740993n], 'bigint', ['1', '-9223372036854775808', '9007199254740993']],
  [[1, 0.1 + 0.2, -Infinity, new Double(-0)], 'double precision', ['1', '0.30000000000000004', '-Infinity', '-0']],
  [[9007199254740993n, 1e-7], 'numeric', ['9007199254740993', '0.0000001']],
  [
    ['19.90', '-1234567890123456789012345678901234E-40', '1E+3', 'NaN'].map(decimal),
    'numeric',
    ['19.90', '-0.0000001234567890123456789012345678901234', '1000', 'NaN'],
  ],
  [['', 'NULL', 'a,"b"\n😀'], 'text', ['', 'NULL', 'a,"b"\n😀']],
  [[new ObjectId(OID)], 'character varying(24)', [OID]],
  [
    [new Date(-1), new Date('+012345-01-02T00:00:00.5Z'), new Date('-000043-03-15')],
    'timestamp(3) with time zone',
    ['1969-12-31 23:59:59.999+00', '12345-01-02 00:00:00.5+00', '0044-03-15 00:00:00+00 BC'],
  ],
  [[true, false], 'boolean', ['true', 'false']],
  [[new Binary(Buffer.from([0, 255])), new Binary()], 'bytea', ['\\x00ff', '\\x']],
  [[new UUID(UID)], 'uuid', [UID]],
  [
    [
      new Map<string, unknown>([
        ['b', 9007199254740993n],
        ['1', new Double(2)],
      ]),
      [new ObjectId(OID), decimal('1.50'), null],
      new Timestamp({ t: 1, i: 2 }),
    ],
    'json',
    [
      '{"b":9007199254740993,"1":2.0}',
      `[{"$oid":"${OID}"},{"$numberDecimal":"1.50"},null]`,
      '{"$timestamp":{"t":1,"i":2}}',
    ],
  ],
  [[1, 'one', { a: 1 }, new Date(0)], 'text', ['1', 'one', '{"a":1}', '1970-01-01 00:00:00+00']],
];

describe.runIf(await canStartMongodb())('MongoDB', () => {
  const database = useMongodb();

  test.runIf(THOROUGH)('it conforms, as a source and as a target', async () => {
    const mongo = database();
    const columns = {
      id: 'bigint',
      note: 'text',
      amount: 'decimal(30,9)',
      ratio: 'double',
      changed: 'timestamptz(3)',
    };
    Object.assign(columns, { flag: 'boolean', doc: 'json', uid: 'uuid', bytes: 'binary' });
    const stored = {
      id: BigInt,
      note: String,
      amount: decimal,
      ratio: (text) => new Double(Number(text)),
      changed: (text) => new Date(`${text}:00`),
      flag: (text) => text === 'true',
      doc: (text) => (text.includes('"id"') ? { id: 9007199254740993n } : JSON.parse(text)),
      uid: (text) => new UUID(text),
      bytes: (text) => Buffer.from(text.slice(2), 'hex'),
    };
    const t = await mongo.db.createCollection('t');
    await expectConformance(mongo, columns, async (rows) => {
      await t.deleteMany();
      const fieldsOf = (row) =>
        Object.entries(row).map(([name, text]) => [name, text === null ? null : stored[name](text)]);
      if (rows.length > 0)
        await t.insertMany(rows.map((row) => ({ _id: row.id, ...Object.fromEntries(fieldsOf(row)) })));
    });
  });

  test('a field gets the type that holds all its values exactly', async () => {
    const documents = numbered(4, (_id) => ({
      _id,
      ...Object.fromEntries(FIELDS.flatMap(([values], at) => (_id < values.length ? [[`f${at}`, values[_id]]] : []))),
    }));
    const { route } = await fromDocuments(database(), documents);
    const { warnings } = await route.run();
    const types = await typesOf(route);
    const found = await route.target.sql(
      `SET TIME ZONE 'UTC'; SELECT ${FIELDS.map((_, at) => `f${at}::text`)} FROM t ORDER BY _id`,
    );
    expect(FIELDS.map((_, at) => [types[`f${at}`], found.flatMap((row) => row[at] ?? [])])).toEqual(
      FIELDS.map(([, ...wanted]) => wanted),
    );
    expect(warnings).toEqual([expect.stringContaining('"f11" holds several types (number, string, date, json)')]);
  });

  test('partitions take in every type of _id, and the last document counts for the types', async () => {
    const idOf = [
      Number,
      String,
      (n) => new ObjectId(String(n).padStart(24, '0')),
      (n) => ({ n }),
      (n) => new Date(n),
      (n) => n + 0.5,
    ];
    const documents: object[] = numbered(6000, (n) => ({ _id: idOf[n % 6](Math.floor(n / 6)), n, v: 1 }));
    documents.push(
      { _id: new MinKey(), n: 6000 },
      { _id: true, n: 6001 },
      { _id: new Timestamp({ t: 1, i: 1 }), n: 6002, v: 'x', late: true },
    );
    const { route } = await fromDocuments(database(), documents);
    await route.run({ extractors: 4, load: 'upsert' });
    expect(route.progress.partitions.filter(({ rows }) => rows > 0)).toHaveLength(4);
    expect(
      await route.target.sql('SELECT count(DISTINCT _id), count(DISTINCT n), count(*), count(late) FROM t'),
    ).toEqual([['6003', '6003', '6003', '1']]);
    expect(await typesOf(route)).toMatchObject({ _id: 'text', v: 'text', late: 'boolean' });
  });

  test('cdc loads inserts, updates, deletes, new fields and wider types', async () => {
    const { route, t } = await fromDocuments(
      database(),
      numbered(3, (_id) => ({ _id, v: _id })),
    );
    await route.run(CDC);
    await t.deleteOne({ _id: 0 });
    await t.updateOne({ _id: 1 }, { $set: { v: 'one' } });
    await t.insertOne({ _id: 3, more: 0.5 });
    expect((await route.run(CDC)).rows).toMatchObject({ inserted: 1, updated: 1, deleted: 1 });
    expect(await shown(route, 'concat(_id, v, more)')).toBe('1one 22 30.5');
    expect((await route.run(CDC)).rows).toEqual(counts({}));
  });

  test('a collection is made, and then upserted', async () => {
    const { route: there } = await fromDocuments(database(), []);
    const route = new Route(there.target, there.source);
    await route.source.sql(`CREATE TABLE t AS SELECT 9007199254740993 AS _id, 19.90::numeric(10,2) AS price`);
    const mapping = { load: 'upsert', key: ['_id'], target: { table: 'loaded' } };
    await route.run(mapping);
    await route.source.sql('UPDATE t SET price = 0.1');
    expect((await route.run(mapping)).rows).toEqual(counts({ read: 1, updated: 1 }));
    const loaded = route.target.db.collection('loaded').find({}, { useBigInt64: true });
    expect(await loaded.toArray()).toEqual([{ _id: 9007199254740993n, price: decimal('0.10') }]);
  });
});
