import { Inject, Injectable } from '@nestjs/common';
import { type AtomicUnit, atomicUnits, Connections, type ListedStep, type Member, newRunId } from '#engine';
import { Catalog, type RunRecord, RunRecords, type RunTree, type WorkflowSpec } from '#metadata';
import {
  type Connection,
  type ConnectorRegistry,
  isWildcard,
  itemAt,
  type Mapping,
  messageOf,
  type Run,
  type RunOptions,
} from '#model';
import { Problem } from '../api/problem.js';
import { MappingsService } from '../mappings/mappings.service.js';
import { CONNECTORS } from '../tokens.js';
import { requireWorkflow } from '../workflows/workflows.service.js';

/** Works out which runs a request comes to, with the mappings and connections as they are now. */
@Injectable()
export class RunTrees {
  constructor(
    private readonly catalog: Catalog,
    private readonly mappings: MappingsService,
    private readonly records: RunRecords,
    @Inject(CONNECTORS) private readonly connectors: ConnectorRegistry,
  ) {}

  /** Lists a wildcard's tables now. */
  async ofMapping(name: string, options: RunOptions): Promise<RunTree> {
    const { wildcard, mappings, connections } = await this.mappings.resolve(name, options);
    const treeOf = (mapping: Mapping): RunTree => ({ spec: { id: newRunId(), mapping, connections, options } });
    return wildcard ? { ...treeOf(wildcard), children: mappings.map(treeOf) } : treeOf(itemAt(mappings, 0));
  }

  /** Leaves a wildcard to list its tables when its run starts, since an earlier step may make them. */
  async ofStored(name: string, options: RunOptions, id = newRunId()): Promise<RunTree> {
    return { spec: { id, ...(await this.mappings.unlisted(name, options)), options } };
  }

  async ofWorkflow(name: string, options: RunOptions): Promise<RunTree> {
    const workflow = await this.catalog.read((view) => requireWorkflow(view, name));
    const spec = { id: newRunId(), workflow, options };
    if (workflow.atomic) return { spec, children: await this.ofAtomic(spec) };
    const children: RunTree[] = [];
    for (const step of workflow.mappings)
      children.push({ ...(await this.ofStored(step.name, options)), needs: step.needs });
    return { spec, children };
  }

  /** The run and those of its children that did not succeed, under their ids. A workflow keeps its graph. */
  async ofRetry({ run: { id, mapping: name }, children }: RunRecord): Promise<RunTree> {
    const stored = await this.records.spec<RunTree['spec']>(id);
    const undone = children.filter(({ status }) => status !== 'succeeded').map((child) => child.id);
    if ('workflow' in stored && stored.workflow.atomic)
      return { spec: stored, children: await this.ofAtomic(stored, children) };
    if ('workflow' in stored) return this.ofSteps(stored, undone);
    if (stored.atomicIn) throw partOfAtomic(stored.atomicIn, 'retry');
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

  /** The first of those that commit together carries them all out, and ends their runs. A retry keeps the ids of `earlier`. */
  private async ofAtomic({ id: atomicIn, workflow, options }: WorkflowSpec, earlier?: Run[]): Promise<RunTree[]> {
    const connections: Record<string, Connection> = {};
    const steps: ListedStep[] = [];
    const undone = (name: string): Run | undefined =>
      earlier?.find((run) => run.mapping === name && run.status !== 'succeeded');
    for (const step of workflow.mappings) {
      const resolved = await this.mappings.resolve(step.name, options);
      Object.assign(connections, resolved.connections);
      steps.push({ ...step, mappings: resolved.mappings.filter(({ name }) => !earlier || undone(name)) });
    }
    let units: AtomicUnit[];
    try {
      units = atomicUnits(steps, new Connections(this.connectors, connections));
    } catch (error) {
      throw Problem.invalid([{ path: [], message: messageOf(error) }]);
    }
    return units.flatMap(({ name, needs, mappings }) => {
      const [first, ...together] = mappings.map((mapping) => ({ id: undone(mapping.name)?.id ?? newRunId(), mapping }));
      const shared = { connections, options, atomicIn };
      return [
        { spec: { ...(first as Member), ...shared, ...(together.length > 0 && { together }) }, needs },
        ...together.map((member) => ({ spec: { ...member, ...shared }, needs: [name] })),
      ];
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
