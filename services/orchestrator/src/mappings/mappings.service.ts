import { HttpStatus, Inject, Injectable } from '@nestjs/common';
import {
  checkMapping,
  checkRunOptions,
  Connections,
  dropFeeds,
  expandMapping,
  findWritten,
  previewRun,
  type RunSpec,
  writtenNamesOf,
} from '#engine';
import { Catalog, type CatalogView, type Page, type PageRequest } from '#metadata';
import {
  type Connection,
  type ConnectorRegistry,
  isWildcard,
  itemAt,
  type Mapping,
  MillraceError,
  type Preview,
  runnable,
  type RunOptions,
  type WrittenMapping,
} from '#model';
import { takenProblem } from '../api/only-new.js';
import { Problem } from '../api/problem.js';
import { requireRealSecrets } from '../api/real-secrets.js';
import { CONNECTORS } from '../tokens.js';

export interface ResolvedMapping {
  /** Set if the name was that of a whole wildcard. */
  wildcard?: Mapping;
  /** One for each table. */
  mappings: Mapping[];
  connections: Record<string, Connection>;
}

type OneMapping = Pick<RunSpec, 'mapping' | 'connections'>;

@Injectable()
export class MappingsService {
  constructor(
    private readonly catalog: Catalog,
    @Inject(CONNECTORS) private readonly connectors: ConnectorRegistry,
  ) {}

  page(request: PageRequest): Promise<Page<WrittenMapping>> {
    return this.catalog.read((view) => view.mappingPage(request));
  }

  get(name: string): Promise<WrittenMapping> {
    return this.catalog.read((view) => requireMapping(view, name));
  }

  /** `name` may also be that of one table of a wildcard. Reads a wildcard's source, to list its tables. */
  async resolve(name: string, options: RunOptions = {}): Promise<ResolvedMapping> {
    const { written, connections } = await this.stored(name);
    const mappings = await expandMapping(written, new Connections(this.connectors, connections), name).catch(
      (error: unknown) => {
        throw Problem.ofConnection(error);
      },
    );
    const wildcard = isWildcard(written) && written.name === name ? runnable(written) : undefined;
    for (const mapping of mappings) requireRunOptions(mapping, options, wildcard !== undefined);
    return { wildcard, mappings, connections };
  }

  /** As `resolve`, but a wildcard stays as it is, and nothing is connected to. */
  async unlisted(name: string, options: RunOptions): Promise<OneMapping> {
    const { written, connections } = await this.stored(name);
    if (isWildcard(written)) return { mapping: runnable(written), connections };
    const mapping = itemAt(await expandMapping(written, new Connections(this.connectors, connections)), 0);
    requireRunOptions(mapping, options, true);
    return { mapping, connections };
  }

  /** For a route that is about one table. `written` is the name under which its mapping is stored. */
  async resolveTable(name: string, options?: RunOptions): Promise<OneMapping & { written: string }> {
    const written = await this.requireOneTable(name);
    const { mappings, connections } = await this.resolve(name, options);
    return { mapping: itemAt(mappings, 0), connections, written };
  }

  /** Gives the name under which the mapping is stored, without connecting. */
  async requireOneTable(name: string): Promise<string> {
    const { written } = await this.stored(name);
    if (!isWildcard(written) || written.name !== name) return written.name;
    throw new Problem(HttpStatus.BAD_REQUEST, `"${name}" is a wildcard; name one of its tables, as "${name}.<table>"`);
  }

  async plan(name: string, options: RunOptions): Promise<Preview[]> {
    const { mappings, connections } = await this.resolve(name, options);
    const previews: Preview[] = [];
    for (const mapping of mappings) {
      const preview = await previewRun({ mapping, options }, new Connections(this.connectors, connections)).catch(
        (error: unknown) => {
          throw Problem.ofConnection(MillraceError.from(error).at(mapping.name));
        },
      );
      previews.push(preview);
    }
    return previews;
  }

  put(mapping: WrittenMapping, onlyNew: boolean): Promise<{ created: boolean }> {
    requireRealSecrets(mapping);
    return this.catalog.edit(async (editor) => {
      const problems = checkMapping(mapping, await editor.allConnections(), this.connectors);
      if (problems.length > 0) throw Problem.invalid(problems);
      if (await editor.workflow(mapping.name)) throw Problem.conflict(`a workflow is also named "${mapping.name}"`);
      const stored = await editor.mapping(mapping.name);
      if (stored && onlyNew) throw takenProblem('mapping', mapping.name);
      await editor.saveMapping(mapping);
      return { created: !stored };
    });
  }

  /** Its slot goes first: with no mapping left to name it, it would keep the source's log for ever. */
  async delete(name: string): Promise<void> {
    const { written, connections } = await this.catalog.read(async (view) => {
      const unused = await requireUnused(view, name);
      return { written: unused, connections: await view.connectionsOf(unused) };
    });
    await dropFeeds(runnable(written), new Connections(this.connectors, connections)).catch((error: unknown) => {
      throw new Problem(HttpStatus.BAD_GATEWAY, `cannot drop its slot: ${MillraceError.from(error).message}`);
    });
    await this.catalog.edit(async (editor) => {
      await requireUnused(editor, name);
      await editor.deleteMapping(name);
    });
  }

  private stored(name: string): Promise<{ written: WrittenMapping; connections: Record<string, Connection> }> {
    return this.catalog.read(async (view) => {
      const written = findWritten(name, await view.mappingsNamed(writtenNamesOf(name)));
      if (!written) throw Problem.notFound('mapping', name);
      return { written, connections: await view.connectionsOf(written) };
    });
  }
}

function requireRunOptions(mapping: Mapping, options: RunOptions, amongOthers: boolean): void {
  const problems = checkRunOptions(mapping, options);
  const place = amongOthers ? ` (${mapping.name})` : '';
  if (problems.length > 0)
    throw Problem.invalid(problems.map(({ path, message }) => ({ path, message: message + place })));
}

async function requireMapping(view: CatalogView, name: string): Promise<WrittenMapping> {
  const mapping = await view.mapping(name);
  if (!mapping) throw Problem.notFound('mapping', name);
  return mapping;
}

async function requireUnused(view: CatalogView, name: string): Promise<WrittenMapping> {
  const mapping = await requireMapping(view, name);
  const [user] = await view.workflowsUsing(name);
  if (user) throw Problem.conflict(`mapping "${name}" is in use by workflow "${user.name}"`);
  return mapping;
}
