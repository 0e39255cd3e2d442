import { checkSource, type Connections, expandMapping, refuseConflicts, TargetTables } from '#engine';
import { destinationsOf, entriesOf, type Mapping, MillraceError, type WrittenMapping } from '#model';

export interface MappingProblem {
  /** It begins with the name of the mapping, or of one table of a wildcard. */
  error: MillraceError;
  /** Set if something is missing that an earlier mapping may make. */
  isExcused: boolean;
  /** The side whose check found it. */
  side: 'source' | 'target';
  /** Set if it is known which of that side's connections has the problem. */
  connection?: string;
}

/** Checks a project's mappings against their sources and targets, and changes nothing. */
export class MappingChecker {
  private readonly tables: TargetTables;

  constructor(
    private readonly mappings: WrittenMapping[],
    private readonly connections: Connections,
  ) {
    this.tables = new TargetTables(mappings, connections);
  }

  async *problemsOf(mapping: WrittenMapping): AsyncGenerator<MappingProblem> {
    const { connections } = this;
    const isFedEarlier = this.isFedEarlier(mapping);
    const found: MappingProblem[] = [];
    const note = (name: string, side: MappingProblem['side'], connection?: string) => (thrown: unknown) => {
      const error = MillraceError.from(thrown).at(name);
      found.push({
        error,
        side,
        connection,
        isExcused: side === 'source' && isFedEarlier && error.code === 'not_found',
      });
      return undefined;
    };
    for (const concrete of (await expandMapping(mapping, connections).catch(note(mapping.name, 'source'))) ?? []) {
      await refuseConflicts(concrete, this.tables).catch(note(concrete.name, 'target'));
      const inspection = await connections.inspectTarget(concrete).catch(note(concrete.name, 'target'));
      if (inspection) await checkSource(concrete, inspection, connections).catch(note(concrete.name, 'source'));
      for (const one of inspection ? destinationsOf(concrete) : []) {
        await this.checkRights(one).catch(note(concrete.name, 'target', one.target.connection));
      }
      yield* found.splice(0);
    }
    yield* found;
  }

  private async checkRights(mapping: Mapping): Promise<void> {
    const { connections } = this;
    const { connection } = mapping.target;
    const workSchema = connections.workSchemaOf(connection);
    await connections.withTarget(
      connection,
      async (target) => {
        if (!target.checkRights) return;
        const found = await connections.inspectIn(target, mapping);
        const work = { table: { ...found.table, schema: workSchema }, columns: null };
        // With a work schema, nothing is made beside a table that exists.
        await target.checkRights(workSchema === undefined ? [found] : found.columns ? [work] : [found, work]);
      },
      'read',
    );
  }

  private isFedEarlier(mapping: WrittenMapping): boolean {
    const sources = [mapping.source, ...entriesOf(mapping).map(({ entry }) => entry)];
    return this.mappings
      .slice(0, this.mappings.indexOf(mapping))
      .flatMap(({ target, targets = [target] }) => targets)
      .some((target) => sources.some(({ connection }) => connection === target?.connection));
  }
}
