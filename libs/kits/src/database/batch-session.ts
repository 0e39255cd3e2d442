import type { WritingSession } from './session.js';

/** A change to a target table's definition is noticed after this long, or up to twice that. */
const REMEMBERED_MS = 10_000;

/**
 * Returns the session with a memory for what the catalogue says of each table. Reading that anew for each batch would
 * cost more than applying the batch.
 */
export function sessionForBatches(session: WritingSession): WritingSession {
  const { catalog } = session;
  return withMembers(session, {
    catalog: withMembers(catalog, { tableColumns: remembered(catalog.tableColumns.bind(catalog)) }),
    structureOf: session.structureOf && remembered(session.structureOf.bind(session)),
    // The tables of a batch are seldom those of the last, so each table's own keys are read with its structure.
    foreignKeysAround: undefined,
  });
}

function remembered<Given extends unknown[], Result>(
  read: (...given: Given) => Promise<Result>,
): (...given: Given) => Promise<Result> {
  const results = new Map<string, { result: Result; until: number }>();
  return async (...given) => {
    const key = JSON.stringify(given);
    const known = results.get(key);
    if (known && Date.now() < known.until) return known.result;
    const result = await read(...given);
    // The times differ, so that no one batch has to read all the tables again.
    results.set(key, { result, until: Date.now() + REMEMBERED_MS * (1 + Math.random()) });
    return result;
  };
}

/** Returns a view of the object in which these members replace its own. */
function withMembers<T extends object>(object: T, members: Partial<T>): T {
  return new Proxy(object, {
    get(_, name) {
      if (name in members) return members[name as keyof T];
      const member = object[name as keyof T];
      return typeof member === 'function' ? (member.bind(object) as unknown) : member;
    },
  });
}
