import { isSameSource, type LoadPlan, MillraceError, showTableName, type State } from '#model';

/** Fails if two sources would put one value into a table's origin column, and so replace each other's rows. */
export function refuseSharedOrigins(loads: LoadPlan[], states: State[]): void {
  const holders = new Map(states.map((state) => [state.originValue, { state, isStored: true }]));
  const stored = new Map(states.map(({ mapping, originValue }) => [mapping, originValue]));
  for (const { origin, stateKey, nextState } of loads) {
    if (origin === undefined || stored.get(stateKey.mapping) === origin) continue;
    const holder = holders.get(origin);
    if (holder && !isSameSource(holder.state.source, nextState.source)) {
      const cause = `mapping "${holder.state.mapping}" also puts "${origin}" into the origin column of ${showTableName(stateKey.table)}`;
      // A new plan sees the stored state, and chooses another value if there is one.
      if (holder.isStored) throw new MillraceError('plan_outdated', cause);
      throw new MillraceError('invalid_config', `${cause}; run that mapping alone once`).of(stateKey.mapping);
    }
    holders.set(origin, { state: { ...nextState, mapping: stateKey.mapping, version: 0 }, isStored: false });
  }
}

/** A table with an origin column may be dropped only by a commit that loads all its sources again. */
export function refuseDroppingOtherOrigins({ stateKey }: LoadPlan, states: State[], committing: Set<string>): void {
  const other = states.find(({ mapping, originValue }) => originValue !== undefined && !committing.has(mapping));
  if (!other) return;
  throw new MillraceError(
    'invalid_config',
    `${showTableName(stateKey.table)} also holds the rows of mapping "${other.mapping}", which this run would not load again; ` +
      "use --truncate-target, which replaces only a mapping's own rows, or include that mapping in the run; " +
      'if its source table is gone or renamed and you no longer need its rows, drop the target table yourself and run all its mappings again',
  );
}
