import { HttpStatus, Injectable } from '@nestjs/common';
import {
  checkMapping,
  checkRunOptions,
  dropFeeds,
  expandMapping,
  feedsOf,
  findWritten,
  type PreviewedLoad,
  previewLoad,
  previewStructure,
  refuseConflicts,
  conflictsOf,
  type RunSpec,
  TargetTables,
  writtenNamesOf,
} from '#engine';
import { Catalog, type CatalogView, Copies, NextRuns, type Page, type PageRequest, RunRecords } from '#metadata';
import {
  type Connection,
  hideSecrets,
  isWildcard,
  itemAt,
  type Mapping,
  mappingSchema,
  MillraceError,
  type Preview,
  runnable,
  type RunOptions,
  withHeldOptions,
  type WrittenMapping,
} from '#model';
import { type Preconditions, requirePreconditions } from '../api/preconditions.js';
import { Problem } from '../api/problem.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { FollowsService } from '../follows/follows.service.js';
import { blockedProblem } from '../runs/blocked-problem.js';
import { StoredProject } from './stored-project.js';

/** A connection that is out of reach must not keep a mapping from being stored. */
const RIVAL_SEARCH_MS = 5_000;

export interface ResolvedMapping {
  /** The wildcard, if the name referred to a whole wildcard. */
  wildcard?: Mapping;
  /** One mapping for each table. */
  mappings: Mapping[];
  connections: Record<string, Connection>;
}

type OneMapping = Pick<RunSpec, 'mapping' | 'connections'>;

@Injectable()
export class MappingsService {
  constructor(
    private readonly catalog: Catalog,
    private readonly project: StoredProject,
    private readonly records: RunRecords,
    private readonly nextRuns: NextRuns,
    private readonly copies: Copies,
    private readonly opener: ConnectionOpener,
    private readonly follows: FollowsService,
  ) {}

  page(request: PageRequest): Promise<Page<WrittenMapping>> {
    return this.catalog.read((view) => view.mappingPage(request));
  }

  get(name: string): Promise<WrittenMapping> {
    return this.catalog.read((view) => requireMapping(view, name));
  }

  /**
   * Resolves the name of a mapping, a wildcard or one table of a wildcard. It connects to a wildcard's source to list
   * the tables.
   */
  async resolve(name: string, options: RunOptions = {}): Promise<ResolvedMapping> {
    const { written, connections } = await this.stored(name);
    const mappings = await expandMapping(written, this.opener.open(connections), name).catch((error: unknown) => {
      throw Problem.ofConnection(error);
    });
    const wildcard = isWildcard(written) && written.name === name ? runnable(written) : undefined;
    for (const mapping of mappings) requireRunOptions(mapping, options, wildcard !== undefined);
    return { wildcard, mappings, connections };
  }

  /** Resolves a stored mapping without connecting, and so without listing a wildcard's tables. */
  async unlisted(name: string, options: RunOptions): Promise<OneMapping> {
    const { written, connections } = await this.stored(name);
    if (isWildcard(written)) return { mapping: runnable(written), connections };
    const mapping = itemAt(await expandMapping(written, this.opener.open(connections)), 0);
    requireRunOptions(mapping, options, true);
    return { mapping, connections };
  }

  /** Resolves a name that must refer to one table. `written` is the name under which its mapping is stored. */
  async resolveTable(name: string, options?: RunOptions): Promise<OneMapping & { written: string }> {
    const written = await this.requireOneTable(name);
    const { mappings, connections } = await this.resolve(name, options);
    return { mapping: itemAt(mappings, 0), connections, written };
  }

  /**
   * Refuses the name of a whole wildcard, and returns the name under which the mapping is stored. It does not connect.
   */
  async requireOneTable(name: string): Promise<string> {
    const { written } = await this.stored(name);
    if (!isWildcard(written) || written.name !== name) return written.name;
    throw new Problem(HttpStatus.BAD_REQUEST, `"${name}" is a wildcard; name one of its tables, as "${name}.<table>"`);
  }

  /** Previews a run of each table, with the options that are held for its next run. */
  async plan(name: string, asked: RunOptions): Promise<Preview[]> {
    const { mappings, connections } = await this.resolve(name, asked);
    const { tables } = await this.project.read();
    const previews: PreviewedLoad[] = [];
    for (const mapping of mappings) {
      const options = withHeldOptions(asked, await this.nextRuns.find(mapping.name));
      const preview = await refuseConflicts(mapping, tables)
        .then(() => previewLoad({ mapping, options }, this.opener.open(connections)))
        .catch((error: unknown) => {
          throw Problem.ofConnection(MillraceError.from(error).at(mapping.name));
        });
      previews.push(preview);
    }
    await previewStructure(previews, this.opener.open(connections)).catch((error: unknown) => {
      throw Problem.ofConnection(MillraceError.from(error).at(name));
    });
    return previews.map(({ preview }) => preview);
  }

  /** Returns the mapping that it has replaced, if any. */
  async put(mapping: WrittenMapping, expected: Preconditions): Promise<WrittenMapping | null> {
    if (await this.copies.isCuttingOver(mapping.name)) throw cuttingOverProblem(mapping.name);
    await this.requireNoNewRival(mapping);
    // A follower that was left to notice this by itself could outlast a deletion that comes next, and make a new slot.
    const result = await this.follows.whileStopped(mapping.follow ? [] : [mapping.name], () =>
      this.save(mapping, expected),
    );
    this.project.forget();
    return result;
  }

  /** Ends the following of a mapping. The caller keeps its follower stopped meanwhile. */
  async unfollow(name: string): Promise<void> {
    await this.catalog.edit(async (editor) => {
      const { follow, ...unfollowed } = await requireMapping(editor, name);
      if (follow) await editor.saveMapping(unfollowed);
    });
    this.project.forget();
  }

  private save(mapping: WrittenMapping, expected: Preconditions): Promise<WrittenMapping | null> {
    return this.catalog.edit(async (editor) => {
      const stored = await editor.mapping(mapping.name);
      requirePreconditions(expected, 'mapping', mapping.name, stored && hideSecrets(mappingSchema, stored));
      const problems = checkMapping(mapping, await editor.allConnections(), this.opener.connectors);
      if (problems.length > 0) throw Problem.invalid(problems);
      if (await editor.workflow(mapping.name)) throw Problem.conflict(`a workflow is also named "${mapping.name}"`);
      if (mapping.follow) await requireInNoWorkflow(editor, mapping.name);
      await editor.saveMapping(mapping);
      return stored;
    });
  }

  /** Its follower is stopped first, since it would make the slot again. */
  async delete(name: string, expected: Preconditions): Promise<void> {
    await this.catalog.read((view) => requireDeletable(view, name, expected));
    await this.requireNoCutover(name);
    await this.follows.whileStopped([name], () => this.deleteWithSlot(name, expected));
  }

  /**
   * Drops the mapping's slot before the mapping itself, because an orphaned slot would keep the source's log for ever.
   */
  private async deleteWithSlot(name: string, expected: Preconditions): Promise<void> {
    const { written, configs } = await this.catalog.read(async (view) => {
      const unused = await requireDeletable(view, name, expected);
      return { written: unused, configs: await view.connectionsOf(unused) };
    });
    const [mapping, connections] = [runnable(written), this.opener.open(configs)];
    if (feedsOf(mapping, connections).length > 0) {
      await this.requireIdle(name, isWildcard(mapping));
      await dropFeeds(mapping, connections, (await this.project.read()).mappings).catch((error: unknown) => {
        throw new Problem(HttpStatus.BAD_GATEWAY, `cannot drop its slot: ${MillraceError.from(error).message}`);
      });
      // A run that began during the drop would create the slot again. A run that begins later finds its mapping gone.
      await this.requireIdle(name, isWildcard(mapping));
    }
    await this.catalog.edit(async (editor) => {
      await requireDeletable(editor, name, expected);
      await editor.deleteMapping(name);
    });
    this.project.forget();
  }

  /** Refuses to go on while the mapping has an unfinished run or a cutover. */
  async requireIdle(name: string, withTables = false): Promise<void> {
    await this.requireNoCutover(name);
    const blockedBy = await (withTables ? this.records.findUnfinishedWithin(name) : this.records.findUnfinished(name));
    if (blockedBy) throw blockedProblem({ blockedBy });
  }

  /** A cutover loads, compares and hands over what the mapping was when it began, under the name that it had then. */
  async requireNoCutover(name: string): Promise<void> {
    const written = findWritten(name, await this.catalog.read((view) => view.mappingsNamed(writtenNamesOf(name))));
    if (written && (await this.copies.isCuttingOver(written.name))) throw cuttingOverProblem(written.name);
  }

  /**
   * Refuses a mapping that newly conflicts with another over a target table. Mappings that already conflict may be
   * edited, or neither could be given a scope. The check may connect, so it runs outside the catalog's lock, and each
   * run checks again.
   */
  async requireNoNewRival(mapping: WrittenMapping): Promise<void> {
    const [mappings, configs] = await this.catalog.read(
      async (view) => [await view.allMappings(), await view.allConnections()] as const,
    );
    if (checkMapping(mapping, configs, this.opener.connectors).length > 0) return;
    const stored = mappings.find(({ name }) => name === mapping.name);
    const connections = this.opener.open(configs, AbortSignal.timeout(RIVAL_SEARCH_MS));
    const others = mappings.filter((other) => other !== stored);
    if (others.length === 0) return;
    const tables = new TargetTables(others, connections);
    const found = await conflictsOf(runnable(mapping), tables);
    const known = stored && found.length > 0 ? await conflictsOf(runnable(stored), tables) : [];
    const added = found.find(({ rival }) => !known.some((old) => old.rival === rival));
    if (added) throw Problem.invalid([{ path: [mapping.targets ? 'targets' : 'target'], message: added.message }]);
  }

  private stored(name: string): Promise<{ written: WrittenMapping; connections: Record<string, Connection> }> {
    return this.catalog.read(async (view) => {
      const written = findWritten(name, await view.mappingsNamed(writtenNamesOf(name)));
      if (!written) throw Problem.notFound('mapping', name);
      return { written, connections: await view.connectionsOf(written) };
    });
  }
}

export function cuttingOverProblem(name: string): Problem {
  return Problem.conflict(`mapping "${name}" is being cut over; wait until that has ended`);
}

function requireRunOptions(mapping: Mapping, options: RunOptions, amongOthers: boolean): void {
  const problems = checkRunOptions(mapping, options);
  const place = amongOthers ? ` (${mapping.name})` : '';
  if (problems.length > 0)
    throw Problem.invalid(problems.map(({ path, message }) => ({ path, message: message + place })));
}

export async function requireMapping(view: CatalogView, name: string): Promise<WrittenMapping> {
  const mapping = await view.mapping(name);
  if (!mapping) throw Problem.notFound('mapping', name);
  return mapping;
}

async function requireInNoWorkflow(view: CatalogView, name: string): Promise<void> {
  const [user] = await view.workflowsUsing(name);
  if (!user) return;
  const message = `workflow "${user.name}" runs this mapping, and a followed one needs no runs; take it out of the workflow first`;
  throw Problem.invalid([{ path: ['follow'], message }]);
}

async function requireDeletable(view: CatalogView, name: string, expected: Preconditions): Promise<WrittenMapping> {
  const mapping = await requireMapping(view, name);
  requirePreconditions(expected, 'mapping', name, hideSecrets(mappingSchema, mapping));
  const [user] = await view.workflowsUsing(name);
  if (user) throw Problem.conflict(`mapping "${name}" is in use by workflow "${user.name}"`);
  return mapping;
}
