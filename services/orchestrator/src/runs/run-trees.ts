import { Inject, Injectable } from '@nestjs/common';
import { newRunId, type RunTree, treeOfWorkflow, type WorkflowSpec } from '#engine';
import { Catalog, type RunRecord, RunRecords } from '#metadata';
import {
  type ConnectorRegistry,
  isWildcard,
  itemAt,
  type Mapping,
  MillraceError,
  type Run,
  type RunOptions,
} from '#model';
import { Problem } from '../api/problem.js';
import { FollowsService } from '../follows/follows.service.js';
import { MappingsService } from '../mappings/mappings.service.js';
import { CONNECTORS } from '../tokens.js';
import { requireWorkflow } from '../workflows/workflows.service.js';

/** Builds the tree of runs for a request, from the current mappings and connections. */
@Injectable()
export class RunTrees {
  constructor(
    private readonly catalog: Catalog,
    private readonly mappings: MappingsService,
    private readonly records: RunRecords,
    private readonly follows: FollowsService,
    @Inject(CONNECTORS) private readonly connectors: ConnectorRegistry,
  ) {}

  /** Builds the run of a mapping. A wildcard's tables are listed immediately. */
  async ofMapping(name: string, options: RunOptions): Promise<RunTree> {
    await this.follows.requireRunnable(name);
    const { wildcard, mappings, connections } = await this.mappings.resolve(name, options);
    const treeOf = (mapping: Mapping): RunTree => ({ spec: { id: newRunId(), mapping, connections, options } });
    return wildcard ? { ...treeOf(wildcard), children: mappings.map(treeOf) } : treeOf(itemAt(mappings, 0));
  }

  /**
   * Builds the run of a mapping without connecting. A wildcard lists its tables when its run starts, since an earlier
   * step may create them.
   */
  async ofStored(name: string, options: RunOptions, id = newRunId()): Promise<RunTree> {
    return { spec: { id, ...(await this.mappings.unlisted(name, options)), options } };
  }

  /** Builds the run of a scheduled comparison, without connecting. */
  async ofVerification(name: string, id = newRunId()): Promise<RunTree> {
    return { spec: { id, kind: 'verify', ...(await this.mappings.unlisted(name, {})) } };
  }

  async ofWorkflow(name: string, options: RunOptions): Promise<RunTree> {
    const workflow = await this.catalog.read((view) => requireWorkflow(view, name));
    return this.ofWorkflowSpec({ id: newRunId(), workflow, options });
  }

  /**
   * Builds a retry of the run and of its unsuccessful children, under their old ids. A workflow keeps its original
   * graph.
   */
  async ofRetry({ run: { id, mapping: name, ranAs }, children }: RunRecord): Promise<RunTree> {
    // A target's ledger may know the run by its old name, and so could not tell whether it has committed.
    if (ranAs !== undefined) throw Problem.conflict(`"${ranAs}" has since been renamed to "${name}"; start a new run`);
    const stored = await this.records.spec<RunTree['spec']>(id);
    const undone = children.filter(({ status }) => status !== 'succeeded').map((child) => child.id);
    if ('workflow' in stored && stored.workflow.atomic) return this.ofWorkflowSpec(stored, children);
    if ('workflow' in stored) return this.ofSteps(stored, undone);
    if (stored.atomicIn) throw partOfAtomic(stored.atomicIn, 'retry');
    if (stored.kind === 'verify') return this.ofVerification(name, id);
    await this.follows.requireRunnable(name);
    const options = stored.options ?? {};
    if (isWildcard(stored.mapping) && children.length === 0) return this.ofStored(name, options, id);

    const { wildcard, mappings, connections } = await this.mappings.resolve(name, options);
    if (Boolean(wildcard) !== children.length > 0) {
      throw Problem.conflict(`mapping "${name}" is ${wildcard ? 'now' : 'no longer'} a wildcard; start a new run`);
    }
    return {
      spec: { id, mapping: wildcard ?? itemAt(mappings, 0), connections, options },
      children: children.flatMap((child) => {
        const mapping = undone.includes(child.id) && mappings.find((concrete) => concrete.name === child.mapping);
        return mapping ? { spec: { id: child.id, mapping, connections, options } } : [];
      }),
    };
  }

  private ofWorkflowSpec(spec: WorkflowSpec, earlier?: Run[]): Promise<RunTree> {
    return treeOfWorkflow(spec, this.mappings, this.connectors, earlier).catch((error: unknown) => {
      const isRefused = error instanceof MillraceError && error.code === 'invalid_config';
      throw isRefused ? Problem.invalid([{ path: [], message: error.message }]) : error;
    });
  }

  private async ofSteps(spec: WorkflowSpec, ids: string[]): Promise<RunTree> {
    const children: RunTree[] = [];
    for (const id of ids) {
      const step = await this.records.find(id);
      if (step) children.push(await this.ofRetry(step));
    }
    return { spec, children };
  }
}

export function partOfAtomic(workflowRunId: string, verb: string): Problem {
  return Problem.conflict(`the run is part of an atomic workflow; ${verb} that workflow's run, ${workflowRunId}`);
}
