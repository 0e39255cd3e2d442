import { conflictsOf, Connections, refuseConflicts, type RunSpec, TargetTables } from '#engine';
import { type Connection, type ConnectorRegistry, type Mapping, runnable, type WrittenMapping } from '#model';

export type FollowDefinition = Pick<RunSpec, 'mapping' | 'connections'>;

interface CatalogView {
  mapping(name: string): Promise<WrittenMapping | null>;
  connectionsOf(mapping: WrittenMapping): Promise<Record<string, Connection>>;
  allMappings(): Promise<WrittenMapping[]>;
  allConnections(): Promise<Record<string, Connection>>;
}

/** The part of the server's catalog that followers read. */
export interface FollowCatalog {
  read<T>(action: (view: CatalogView) => Promise<T>): Promise<T>;
}

/** The other mappings are cached, so that the tables of a wildcard need not each read all of them. */
const REUSE_MS = 10_000;

/** Looks up what a follower is to do, and checks it against the other stored mappings. */
export class FollowDefinitions {
  private latest?: { at: number; tables: TargetTables };

  constructor(
    private readonly catalog: FollowCatalog,
    private readonly connectors: ConnectorRegistry,
  ) {}

  /** Returns null if the mapping has been deleted. */
  find(name: string): Promise<FollowDefinition | null> {
    return this.catalog.read(async (view) => {
      const written = await view.mapping(name);
      if (!written) return null;
      // The schedule of comparing is left out, so that changing it does not restart the follower.
      return { mapping: runnable({ ...written, verify: undefined }), connections: await view.connectionsOf(written) };
    });
  }

  /** Throws if the table's mapping and another would undo each other's work. */
  async checkTable(mapping: Mapping): Promise<void> {
    const { at = 0, tables } = this.latest ?? {};
    const cached = tables && Date.now() - at <= REUSE_MS ? await conflictsOf(mapping, tables) : undefined;
    if (cached?.length === 0) return;
    // A conflict is confirmed against the catalog, since the rival may be this very mapping under its former name.
    const [mappings, configs] = await this.catalog.read(
      async (view) => [await view.allMappings(), await view.allConnections()] as const,
    );
    this.latest = { at: Date.now(), tables: new TargetTables(mappings, new Connections(this.connectors, configs)) };
    await refuseConflicts(mapping, this.latest.tables);
  }
}
