import { type Fields, isFields, listIn, textIn } from '../../forms/paths';
import { isWildcard, sourcesOf, targetsOf } from '../mapping-ends';

export interface Column {
  name: string;
  type?: string;
  isNumber?: boolean;
}

export interface TableName {
  schema?: string;
  name: string;
}

/** What the server says of a table. */
export interface TableFacts {
  table?: TableName;
  /** Null for a target that does not exist yet, and with an error. */
  columns: Column[] | null;
  primaryKey: string[];
  foreignKeys: { columns: string[]; parent: TableName; parentColumns: string[] }[];
  error?: string;
}

/** What is known of the databases that a draft names. Any of it may be missing, as it is for a viewer. */
export interface Facts {
  /** By the JSON of their places. */
  tables: Record<string, TableFacts | undefined>;
  /** The character that begins a quoted name, for each connection that can join and aggregate. */
  quotes: Record<string, string | undefined>;
}

/** The settings that tell which table is meant. */
export interface Place {
  role: 'source' | 'target';
  connection: string;
  schema?: string;
  table?: string;
  query?: string;
  file?: Fields;
  nameCase?: 'keep' | 'lower' | 'upper';
}

export function sourcePlace(fields: Fields): Place | undefined {
  const [connection, schema, table, query] = ['connection', 'schema', 'table', 'query'].map((key) =>
    textIn(fields, key),
  );
  if (!connection || !table === !query || isWildcard({ source: fields })) return undefined;
  return { role: 'source', connection, schema, table, query, file: isFields(fields.file) ? fields.file : undefined };
}

export function targetPlace(fields: Fields, draft: Fields): Place | undefined {
  const connection = textIn(fields, 'connection');
  const table = textIn(fields, 'table') ?? defaultTargetTable(fields, draft);
  if (!connection || !table || isWildcard(draft)) return undefined;
  const nameCase = (['keep', 'lower', 'upper'] as const).find((one) => one === fields.nameCase);
  return { role: 'target', connection, schema: textIn(fields, 'schema'), table, nameCase };
}

/** Returns what `table` would have to be to name the table that a target without it gets. */
export function defaultTargetTable(target: Fields, draft: Fields): string | undefined {
  const table = textIn(draft, 'source.table');
  // A file has no schema, so all of `people.csv` is its name. Its target must be named, which the canvas always does.
  const name = textIn(draft, 'source.schema') === undefined ? table?.slice(table.indexOf('.') + 1) : table;
  return name?.includes('.') && target.schema === undefined ? `.${name}` : name;
}

export function placesOf(draft: Fields): Place[] {
  const places = [
    ...sourcesOf(draft).map(({ fields }) => sourcePlace(fields)),
    ...targetsOf(draft).map(({ fields }) => targetPlace(fields, draft)),
  ];
  return [...new Map(places.flatMap((place) => (place ? [[JSON.stringify(place), place]] : []))).values()];
}

export function factsAt(facts: Facts, place: Place | undefined): TableFacts | undefined {
  return place && facts.tables[JSON.stringify(place)];
}

/** Returns the character that begins a quoted name in the SQL that joins these entries. */
export function quoteOfJoin(entries: Fields[], draft: Fields, { quotes }: Facts): string {
  const steps = listIn(draft, 'steps');
  const reached = new Set(entries);
  for (const { step } of reached)
    for (const entry of listIn(
      steps.find(({ name }) => step !== undefined && name === step),
      'from',
    ))
      reached.add(entry);
  const [connection, another] = new Set([...reached].flatMap((entry) => textIn(entry, 'connection') ?? []));
  const engine = textIn(draft, 'source.transformOn') ?? textIn(draft, 'transformOn') ?? targetsOf(draft)[0]?.connection;
  const atHome = another === undefined ? quotes[connection ?? ''] : undefined;
  const isLoneFile = reached.size === 1 && !listIn(draft, 'columns').some(({ aggregate }) => aggregate);
  return atHome ?? (isLoneFile ? undefined : quotes[engine ?? '']) ?? '"';
}
