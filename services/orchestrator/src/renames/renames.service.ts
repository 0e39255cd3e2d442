import { HttpStatus, Injectable } from '@nestjs/common';
import { renameState } from '#engine';
import { Catalog, type CatalogView, Renames } from '#metadata';
import { isWildcard, MillraceError, withConnectionRenamed } from '#model';
import { asProblem, Problem } from '../api/problem.js';
import { ConnectionOpener } from '../connections/connection-opener.js';
import { lockedProblem, requireConnection } from '../connections/connections.service.js';
import { FollowsService } from '../follows/follows.service.js';
import { MappingsService, requireMapping } from '../mappings/mappings.service.js';
import { StoredProject } from '../mappings/stored-project.js';
import { requireWorkflow } from '../workflows/workflows.service.js';

@Injectable()
export class RenamesService {
  constructor(
    private readonly catalog: Catalog,
    private readonly renames: Renames,
    private readonly mappings: MappingsService,
    private readonly follows: FollowsService,
    private readonly project: StoredProject,
    private readonly opener: ConnectionOpener,
  ) {}

  /** No state depends on a connection's name. A run that has yet to start is checked under the old one, so none may wait. */
  async connection(from: string, to: string): Promise<void> {
    for (const user of await this.catalog.read((view) => view.mappingsUsing(from))) {
      await this.mappings.requireIdle(user.name, isWildcard(user));
    }
    await this.catalog.edit(async (editor) => {
      const connection = await requireConnection(editor, from);
      if (connection.locked) throw lockedProblem(from);
      if (await editor.connection(to)) throw takenProblem('connection', to);
      await editor.saveConnection(to, connection);
      for (const user of await editor.mappingsUsing(from))
        await editor.saveMapping(withConnectionRenamed(user, from, to));
      await editor.deleteConnection(from);
    });
    this.project.forget();
  }

  async workflow(from: string, to: string): Promise<void> {
    await this.mappings.requireIdle(from);
    await this.catalog.edit(async (editor) => {
      const workflow = await requireWorkflow(editor, from);
      await requireFreeName(editor, to);
      await editor.renameWorkflow(workflow, to);
    });
  }

  /**
   * The state is in the targets and the name in the metadata, and no transaction spans them. So the rename is recorded
   * first, which keeps the mapping from running until both have changed, even if this process dies in between.
   */
  async mapping(from: string, to: string): Promise<void> {
    const hasTables = await this.catalog.read(async (view) => {
      const mapping = await requireMapping(view, from);
      await requireFreeName(view, to);
      return isWildcard(mapping);
    });
    if (hasTables && to.startsWith(`${from}.`)) {
      throw Problem.invalid([{ path: ['to'], message: 'would be taken for a table of this wildcard' }]);
    }
    const requireIdle = async (): Promise<void> => {
      for (const name of [from, to]) await this.mappings.requireIdle(name, hasTables);
    };
    await requireIdle();
    await this.follows.whileStopped([from], async () => {
      let mayHaveMoved = !(await this.renames.begin(from, to));
      const [begun] = await this.renames.from([from]);
      if (begun?.to !== to) throw Problem.conflict(`mapping "${from}" is being renamed to "${begun?.to}"; finish that`);
      try {
        // A run may have started since the first check. One that starts from now on finds the record.
        await requireIdle();
        await this.moveState(from, to, () => (mayHaveMoved = true));
        await this.catalog.edit(async (editor) => {
          await requireFreeName(editor, to);
          await editor.renameMapping(await requireMapping(editor, from), to);
        });
      } catch (error) {
        if (mayHaveMoved) throw cutShort(error, from, to);
        await this.renames.abandon(from);
        throw error;
      }
    });
    this.project.forget();
  }

  private async moveState(from: string, to: string, onMove: () => void): Promise<void> {
    const [mappings, configs] = await this.catalog.read(
      async (view) => [await view.allMappings(), await view.connectionsOf(await requireMapping(view, from))] as const,
    );
    // A mapping that is named like a table of this wildcard keeps its state.
    const related = mappings.filter(({ name }) => `${name}.`.startsWith(`${from}.`));
    await renameState(related, this.opener.open(configs), from, to, { mayHaveNone: true, onMove }).catch(asProblem);
  }
}

async function requireFreeName(view: CatalogView, name: string): Promise<void> {
  if (await view.mapping(name)) throw takenProblem('mapping', name);
  if (await view.workflow(name)) throw takenProblem('workflow', name);
}

function takenProblem(kind: string, name: string): Problem {
  return Problem.conflict(`there is already a ${kind} "${name}"`);
}

function cutShort(error: unknown, from: string, to: string): Problem {
  return new Problem(
    error instanceof Problem ? error.status : HttpStatus.SERVICE_UNAVAILABLE,
    `${MillraceError.from(error).message}; "${from}" will not run until its rename to "${to}" is repeated`,
  );
}
