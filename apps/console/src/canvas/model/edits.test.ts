import fc from 'fast-check';
import { expect, test } from 'vitest';
import { destinationsOf, fieldsSchema, runnable } from '#model';
import { THOROUGH } from '#testing';
import { type Fields, withValue } from '../../forms/paths';
import { type Facts, sourcePlace, targetPlace } from '../../mappings/model/facts';
import { newBypasses } from '../../mappings/model/mask-bypasses';
import { unmaskedColumns } from '../../mappings/model/masks';
import { type Outline, outlineOf } from '../../mappings/model/outline';
import { additions, connect, readFrom, remove } from './actions';
import { mapColumns, removeAllColumns, removeColumns, renameColumn, setExpression } from './column-edits';
import { graphOf, keyOf, type Port } from './graph';
import { suggestedJoins } from './join-edits';
import { layOut } from './layout';
import { type Origin, originOf } from './lineage';
import { addStep, addTarget, renameAlias, renameField } from './node-edits';
import { placeErrors } from './place-errors';

const SEEDED = { seed: 21, numRuns: THOROUGH ? 1000 : 100 };
const ODD = 'a.b "c" `d`';
const TABLES = { orders: ['id', 'person', 'amount', ODD], people: ['id', 'email', 'Order'], notes: ['note', 'amount'] };
const SOURCES = Object.keys(TABLES).map((table) => ({ connection: table === 'notes' ? 'my' : 'pg', table }));
const TARGETS = ['existing', 'fresh'].flatMap((table) => ['pg', 'my'].map((connection) => ({ connection, table })));
const UNSEEN = { postSql: ['SELECT 1'], options: { retries: 1 }, schedule: { cron: '0 2 * * *' }, tags: ['kept'] };
const MASK = { method: 'redact' };

const described = (names: string[] | null, more = {}) => ({
  ...{ columns: names?.map((name) => ({ name })) ?? null, primaryKey: [], foreignKeys: [] },
  ...more,
});
const FACTS: Facts = {
  quotes: { pg: '"', my: '`' },
  tables: Object.fromEntries([
    ...SOURCES.map((source) => {
      const toPeople = { columns: ['person'], parent: { name: 'people' }, parentColumns: ['id'] };
      const keys = { table: { name: source.table }, foreignKeys: source.table === 'orders' ? [toPeople] : [] };
      return [JSON.stringify(sourcePlace(source)), described(TABLES[source.table], keys)];
    }),
    ...TARGETS.map((target) => [
      JSON.stringify(targetPlace(target, {})),
      described(target.table === 'fresh' ? null : ['id', 'AMOUNT', 'e_mail', 'total']),
    ]),
  ]),
};
const STARTS: Fields[] = [
  {},
  { source: SOURCES[0], target: TARGETS[2] },
  { source: SOURCES[1], target: TARGETS[0], columns: [{ name: 'contact', sourceColumn: 'email', mask: MASK }] },
  { source: SOURCES[1], targets: [TARGETS[2], TARGETS[1]], columns: [{ name: 'email', mask: MASK }] },
];

const read = (draft: Fields): Outline => outlineOf(draft, FACTS);
const pick = <T>(items: T[], number: number): T => items[number % items.length];

function portsOf(outline: Outline): Port[] {
  return graphOf(outline).nodes.flatMap(({ id, rows }) => [
    { node: id },
    ...rows.map(({ name }) => ({ node: id, column: name })),
  ]);
}

/** Makes one gesture, which three numbers choose among those that are possible. */
function gesture(draft: Fields, [kind, first, second]: number[]): Fields {
  const outline = read(draft);
  const [graph, ports] = [graphOf(outline), portsOf(outline)];
  const port = pick(ports, first);
  if (!port || kind % 12 === 0)
    return readFrom(outline, pick(SOURCES, first), pick(outline.relations, second).path).draft;
  if (kind % 12 === 1) return addTarget(outline, pick(TARGETS, first)).draft;
  if (kind % 12 === 2) return remove(outline, graph, port)?.().draft ?? draft;
  const actions =
    kind % 12 < 6
      ? Object.values(additions(outline, graph, port))
      : ports.flatMap((onto) => connect(outline, graph, port, onto) ?? []);
  return pick(actions, second)?.().draft ?? draft;
}

const drafts = fc
  .tuple(
    fc.constantFrom(...STARTS),
    fc.array(fc.tuple(fc.nat(11), fc.nat(99), fc.nat(99)), { maxLength: 16, size: 'max' }),
  )
  .map(([start, gestures]) => gestures.reduce(gesture, deepFrozen({ ...start, ...UNSEEN })));

function deepFrozen<T>(value: T): T {
  if (typeof value === 'object' && value !== null) Object.values(Object.freeze(value)).forEach(deepFrozen);
  return value;
}

/** For each column of each target, the columns of tables that its value is made from. */
function originsOf(draft: Fields): Record<string, string[]> {
  const outline = read(draft);
  const graph = graphOf(outline);
  const entries = outline.relations.flatMap((relation) => relation.entries);
  const leavesOf = ({ port, from }: Origin): string[] => {
    const table = entries.find(({ path }) => path === port.node)?.fields.table;
    return table ? [`${table}.${port.column}`] : from.flatMap(leavesOf);
  };
  const targets = outline.outputs.filter(({ path }) => path.startsWith('target'));
  return Object.fromEntries(
    targets.flatMap(({ path, columns }) =>
      columns.map(({ name }) => [
        `${path} ${name}`,
        [...new Set(leavesOf(originOf(graph, { node: path, column: name })))].sort(),
      ]),
    ),
  );
}

test('any gestures keep the settings that are not drawn, and write only settings that exist', () => {
  fc.assert(
    fc.property(drafts, (draft) => {
      expect(draft).toMatchObject(UNSEEN);
      // What is still missing is shown as an error, but nothing may be of the wrong kind.
      const issues = fieldsSchema.safeParse(draft, { reportInput: true }).error?.issues ?? [];
      expect(issues.filter(({ input }) => input !== undefined)).toEqual([]);
    }),
    SEEDED,
  );
});

test('a target is drawn with the listed columns that a run gives it', () => {
  fc.assert(
    fc.property(drafts, (draft) => {
      const { data } = fieldsSchema.safeParse(draft);
      fc.pre((data?.target ?? data?.targets) !== undefined);
      const targets = read(draft).outputs.filter(({ path }) => path.startsWith('target'));
      const byName = (columns: Fields[]) => columns.toSorted((a, b) => (String(a.name) < String(b.name) ? -1 : 1));
      expect(
        targets.map(({ columns }) => byName(columns.flatMap(({ path, settings }) => (path ? settings : [])))),
      ).toEqual(
        destinationsOf(runnable(data)).map(({ columns = [] }) =>
          byName(columns.filter(({ enabled }) => enabled !== false)),
        ),
      );
    }),
    SEEDED,
  );
});

test('mapping, computing, renaming or removing a column changes no other, in any target', () => {
  fc.assert(
    fc.property(drafts, fc.nat(3), fc.nat(99), fc.nat(99), (draft, kind, first, second) => {
      const outline = read(draft);
      const output = pick(
        outline.outputs.filter(({ path }) => path.startsWith('target')),
        first,
      );
      const [column, entry] = [pick(output.columns, second), pick(output.relation.entries, second)];
      const from = entry && pick(entry.columns, first);
      fc.pre(column !== undefined && from !== undefined && !output.facts?.columns);
      const { path } = output;
      const edited = [
        () => mapColumns(outline, path, [[column.name, { owner: entry.path, column: from.name }]]),
        () => setExpression(outline, path, column.name, '1 + 1'),
        () => renameColumn(outline, path, column.name, 'renamed'),
        () => removeColumns(outline, path, [column.name]),
      ][kind]();
      const { [`${path} ${column.name}`]: was, ...others } = originsOf(draft);
      const { [`${path} ${column.name}`]: is, [`${path} renamed`]: renamed, ...othersNow } = originsOf(edited);
      expect(othersNow).toEqual(others);
      expect([is !== undefined, renamed]).toEqual([kind < 2, kind === 2 ? was : undefined]);
    }),
    SEEDED,
  );
});

test('a new source, step, alias or name changes the origin of no value', () => {
  fc.assert(
    fc.property(drafts, fc.nat(4), fc.nat(99), (draft, kind, number) => {
      const outline = read(draft);
      const { entries, computed, path } = pick(outline.relations, number);
      const [entry, field] = [pick(entries, number), pick(computed, number)];
      const step = pick(
        outline.outputs.filter((output) => output.path.startsWith('steps')),
        number,
      );
      const isJoinable = outline.outputs.every(
        (one) => !one.passesThrough || (one.fields.connection && !one.facts?.columns),
      );
      const edited = [
        () => entry && isJoinable && readFrom(outline, pick(SOURCES, number), path).draft,
        () => entry && addStep(outline, entry.path).draft,
        () => entry?.alias && renameAlias(outline, entry.path, 'other'),
        () => field && !outline.outputs.some((one) => one.hasShared) && renameField(outline, field.path, 'an "other"'),
        () =>
          step?.columns[0] &&
          !outline.outputs.some((one) => one.passesThrough) &&
          renameColumn(outline, step.path, step.columns[0].name, 'An.other'),
      ][kind]();
      const before = originsOf(draft);
      // A column whose source has been removed may well find another.
      fc.pre(
        Boolean(edited) &&
          Object.entries(before).every(([name, from]) => from.length > 0 || name.includes('row_count')),
      );
      expect(originsOf(edited as Fields)).toEqual(before);
    }),
    SEEDED,
  );
});

test('any draft is drawn, however malformed: every line has its ends, and no nodes overlap', () => {
  const paths = ['source', 'source.from', 'source.from.0', 'source.from.1.condition', 'columns', 'columns.0.name'];
  paths.push(
    'columns.0.expression',
    'computed',
    'computed.0.name',
    'steps',
    'steps.0.from',
    'target',
    'targets',
    'key',
  );
  const damage = fc.array(fc.tuple(fc.constantFrom(...paths), fc.jsonValue({ maxDepth: 2 })), { maxLength: 2 });
  fc.assert(
    fc.property(drafts, damage, (draft, changes) => {
      const outline = read(changes.reduce((result, [path, value]) => withValue(result, path, value), draft));
      const graph = graphOf(outline);
      const ports = new Set(portsOf(outline).map(keyOf));
      expect(graph.links.flatMap(({ from, to }) => [from, to]).filter((port) => !ports.has(keyOf(port)))).toEqual([]);
      const boxes = [...layOut(outline, graph, ({ rows }) => ({ width: 200, height: 40 + 20 * rows.length })).values()];
      expect(boxes).toHaveLength(graph.nodes.length);
      for (const a of boxes)
        for (const b of boxes) expect(a !== b && a.x === b.x && a.y <= b.y && b.y < a.y + a.height).toBe(false);
      for (const port of portsOf(outline)) additions(outline, graph, port);
      expect(newBypasses(outline.draft, outline.draft)).toEqual([]);
    }),
    SEEDED,
  );
});

test('taking a masked column off the list does not let its raw value through, even while the table is unknown', () => {
  for (const facts of [FACTS, { quotes: {}, tables: {} }]) {
    const draft = removeColumns(outlineOf(STARTS[2], facts), 'target', ['contact']);
    expect(Object.values(originsOf(draft)).flat()).toEqual(['people.id', 'people.Order']);
  }
});

test('a masked column takes its mask to each column that it is mapped to', () => {
  const mapped = (draft: Fields, path: string, name: string) =>
    mapColumns(read(draft), path, [[name, { owner: 'source', column: 'email' }]]);
  const byName = additions(read(STARTS[2]), graphOf(read(STARTS[2])))['by name']().draft;
  expect(byName.columns).toEqual([{ name: 'e_mail', sourceColumn: 'email', mask: MASK }]);
  expect(mapped(byName, 'target', 'again').columns).toMatchObject([{ mask: MASK }, { name: 'again', mask: MASK }]);
  expect(read(mapped(STARTS[3], 'targets.1', 'e_mail')).outputs[1].columns).toContainEqual(
    expect.objectContaining({ name: 'e_mail', settings: expect.objectContaining({ mask: MASK }) }),
  );
});

test('a column of one of several targets keeps the mask that they share, under a new name and with a new value', () => {
  const renamed = (draft: Fields) => renameColumn(read(draft), 'targets.0', 'email', 'mail');
  const valued = (draft: Fields, name: string, sql?: string) => setExpression(read(draft), 'targets.0', name, sql);
  for (const draft of [
    valued(renamed(STARTS[3]), 'mail', 'lower(email)'),
    valued(valued(renamed(STARTS[3]), 'mail'), 'mail', 'email'),
    renamed(valued(STARTS[3], 'email', 'lower(email)')),
  ])
    expect(read(draft).outputs[0].columns.find(({ name }) => name === 'mail').settings.mask).toEqual(MASK);
});

test('a mask counts as lost only if the raw value would be loaded', () => {
  const [stored, outline] = [STARTS[2], read(STARTS[2])];
  const emptied = read(removeAllColumns(outline, 'target'));
  const raw = [
    additions(emptied, graphOf(emptied))['by name']().draft,
    withValue(stored, 'columns', undefined),
    withValue(stored, 'columns.0.mask', undefined),
  ];
  for (const draft of raw) expect(unmaskedColumns(stored, draft)).toEqual(['contact']);
  const harmless = [
    emptied.draft,
    removeColumns(outline, 'target', ['contact']),
    renameColumn(outline, 'target', 'contact', 'other'),
    addStep(outline, 'source').draft,
    addTarget(outline, TARGETS[2]).draft,
    readFrom(outline, SOURCES[0]).draft,
  ];
  for (const draft of harmless) expect([...unmaskedColumns(stored, draft), ...newBypasses(stored, draft)]).toEqual([]);
});

test('a column that gets round a mask is found once, in a stored mapping and in a new one', () => {
  const stored = STARTS[2];
  const computing = (draft: Fields, sql: string) => setExpression(read(draft), 'target', 'raw', sql);
  const stepped = addStep(read(stored), 'source').draft;
  const bypassing = [
    computing(stored, 'max(email)'),
    computing({ ...stored, computed: [{ name: 'low', expression: 'lower(`email`)' }] }, 'low'),
    mapColumns(read(stepped), 'steps.0', [['raw', { owner: 'steps.0.from.0', column: 'email' }]]),
    computing(readFrom(read(stored), SOURCES[1]).draft, 'people_2.email'),
  ];
  for (const draft of bypassing) {
    for (const before of [stored, {}])
      expect(newBypasses(before, draft)).toEqual([{ masked: 'contact', column: 'raw' }]);
    expect(newBypasses(draft, draft)).toEqual([]);
  }
  const lowered = { ...stored, columns: [{ name: 'contact', expression: 'lower(email)', mask: MASK }] };
  expect(newBypasses({}, lowered)).toEqual([{ masked: 'contact', column: 'email' }]);
  expect(newBypasses(stored, computing(stored, 'count(email)'))).toEqual([]);
});

test("a further target starts with the first one's own columns, and so with their masks", () => {
  const own = { columns: [{ name: 'email', mask: MASK }], onlyListedColumns: true };
  const { draft } = addTarget(read({ source: SOURCES[1], targets: [{ ...TARGETS[2], ...own }] }), TARGETS[3]);
  expect(draft).toHaveProperty('targets.1', { ...TARGETS[3], ...own });
});

test('a column is not mistaken for one whose name is its alias, a dot and its name', () => {
  const steps = [{ name: 'flat', from: [{ alias: 'o', ...SOURCES[0] }], columns: [{ name: 'p.id', expression: '1' }] }];
  const from = [
    { alias: 'f', step: 'flat' },
    { alias: 'p', ...SOURCES[1] },
  ];
  const outline = read({ steps, source: { from }, target: TARGETS[2] });
  const draft = mapColumns(outline, 'target', [['id', { owner: 'source.from.1', column: 'id' }]]);
  expect(originsOf(draft)).toEqual({ 'target id': ['people.id'] });
});

test('a join follows foreign keys and the order of its tables, and is quoted for the database that runs it', () => {
  const join = (draft: Fields, from: Port, to: Port) => connect(read(draft), graphOf(read(draft)), from, to)().draft;
  const add = (draft: Fields, source: Fields) => readFrom(read(draft), source).draft;
  const two = [SOURCES[0], SOURCES[1]].reduce(add, { target: TARGETS[3] });
  expect(suggestedJoins(read(two), 'source.from.1')).toEqual([
    [
      [
        { owner: 'source.from.0', column: 'person' },
        { owner: 'source.from.1', column: 'id' },
      ],
    ],
  ]);
  const joined = join(two, { node: 'source.from.0', column: ODD }, { node: 'source.from.1', column: 'Order' });
  expect(joined).toHaveProperty('source.from.1.condition', 'people."Order" = orders."a.b ""c"" `d`"');
  expect(add(joined, SOURCES[2])).toHaveProperty('source.from.1.condition', 'people.`Order` = orders.`a.b "c" ``d```');

  const third = join(
    add(two, SOURCES[2]),
    { node: 'source.from.2', column: 'amount' },
    { node: 'source.from.0', column: 'amount' },
  );
  expect(
    join(third, { node: 'source.from.1', column: 'email' }, { node: 'source.from.2', column: 'note' }).source,
  ).toMatchObject({
    from: [
      { alias: 'orders' },
      { alias: 'notes', condition: 'notes.amount = orders.amount' },
      { alias: 'people', condition: 'people.email = notes.note' },
    ],
  });
});

test('an error goes to the node or the column that has its setting', () => {
  const from = [
    { alias: 'o', ...SOURCES[0], filter: 'x' },
    { alias: 'p', ...SOURCES[1], condition: 'y' },
  ];
  const outline = read({ source: { from }, columns: [{ name: 'n', expression: 'z + 1' }], target: TARGETS[2] });
  const paths = [
    'source.from[0].filter',
    'source.from[1].condition',
    'source.from[1]',
    'columns[0].type',
    'key',
    'schedule',
  ];
  const errors = paths.map((path) => ({ path, message: 'is wrong' }));
  expect(placeErrors(outline, graphOf(outline), errors).map((error) => `${keyOf(error)} / ${error.message}`)).toEqual([
    'source.from.0.filter / is wrong',
    'source.from.1.join / is wrong',
    'source.from.1 / is wrong',
    'target.expressions n / type: is wrong',
    'target / key: is wrong',
  ]);
});
