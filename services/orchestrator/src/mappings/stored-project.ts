import { Injectable } from '@nestjs/common';
import {
  abandonedSlotWarnings,
  type Connections,
  findWritten,
  membersOf,
  refuseConflicts,
  type RunSpec,
  TargetTables,
  writtenNamesOf,
} from '#engine';
import { Catalog } from '#metadata';
import { connectionNamesOf, destinationsOf, type Mapping, MillraceError, type WrittenMapping } from '#model';
import { ConnectionOpener } from '../connections/connection-opener.js';

/**
 * The catalog is cached so that each run need not read all of it. Another orchestrator's edit takes effect after this
 * long.
 */
const REUSE_MS = 60_000;

interface Snapshot {
  mappings: WrittenMapping[];
  connections: Connections;
  tables: TargetTables;
  /** Warnings about abandoned slots, cached by the names of a mapping's connections. */
  slotWarnings: Map<string, Promise<string[]>>;
}

/** A cached view of all stored mappings, against which each run is checked. */
@Injectable()
export class StoredProject {
  private latest?: { at: number; snapshot: Snapshot };

  constructor(
    private readonly catalog: Catalog,
    private readonly opener: ConnectionOpener,
  ) {}

  /** Clears the cache. Call it after an edit of a mapping or of its state. */
  forget(): void {
    this.latest = undefined;
  }

  async read(): Promise<Snapshot> {
    const [mappings, configs] = await this.catalog.read(
      async (view) => [await view.allMappings(), await view.allConnections()] as const,
    );
    const connections = this.opener.open(configs);
    const snapshot = {
      mappings,
      connections,
      tables: new TargetTables(mappings, connections),
      slotWarnings: new Map(),
    };
    this.latest = { at: Date.now(), snapshot };
    return snapshot;
  }

  /** Returns the reason why the run must not start, if there is one. */
  async refusalOf(spec: RunSpec): Promise<MillraceError | undefined> {
    const connections = this.opener.open(spec.connections);
    for (const { mapping } of membersOf(spec)) {
      if (destinationsOf(mapping).some((one) => connections.readsSlot(one)) && !(await this.isStored(mapping))) {
        return new MillraceError('cancelled', 'the mapping has been deleted, and its run would make its slot again');
      }
      const refusal = await this.rivalryOf(mapping, await this.recent(mapping));
      // A refusal is confirmed against a fresh snapshot, since its cause may have been fixed meanwhile.
      const confirmed = refusal && (await this.rivalryOf(mapping, await this.read()));
      if (confirmed) return confirmed;
    }
    return undefined;
  }

  async slotWarningsOf(mapping: Mapping): Promise<string[]> {
    const { mappings, connections, slotWarnings } = await this.recent(mapping);
    if (!findWritten(mapping.name, mappings)) return [];
    const key = JSON.stringify(connectionNamesOf(mapping));
    const warnings = slotWarnings.get(key) ?? abandonedSlotWarnings(mapping, mappings, connections);
    slotWarnings.set(key, warnings);
    return warnings;
  }

  /**
   * Returns the mapping's conflict with another over a target table. A run whose mapping has been deleted is not
   * checked.
   */
  private async rivalryOf(mapping: Mapping, { mappings, tables }: Snapshot): Promise<MillraceError | undefined> {
    if (!findWritten(mapping.name, mappings)) return undefined;
    return refuseConflicts(mapping, tables).then(
      () => undefined,
      (error: unknown) => MillraceError.from(error),
    );
  }

  private async isStored({ name }: Mapping): Promise<boolean> {
    return findWritten(name, await this.catalog.read((view) => view.mappingsNamed(writtenNamesOf(name)))) !== undefined;
  }

  private async recent(mapping: Mapping): Promise<Snapshot> {
    const { at = 0, snapshot } = this.latest ?? {};
    return snapshot && Date.now() - at < REUSE_MS && findWritten(mapping.name, snapshot.mappings)
      ? snapshot
      : this.read();
  }
}
