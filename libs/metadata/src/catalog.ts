import { ArrayContains, type EntityManager, type FindManyOptions, In, MoreThan } from 'typeorm';
import {
  type Connection,
  connectionNamesOf,
  isWildcard,
  type Receiver,
  type WrittenMapping,
  type Workflow,
} from '#model';
import type { Database } from './database.js';
import { ConnectionEntity } from './entities/connection-entity.js';
import { MappingEntity } from './entities/mapping-entity.js';
import { WorkflowEntity } from './entities/workflow-entity.js';
import { reviseFollowsUsing, saveFollow } from './follows.js';
import { type Page, pageOf, type PageRequest } from './page.js';
import { moveRecords, takeName } from './renames.js';
import { saveSchedule } from './schedules.js';
import type { SecretBox } from './secret-box.js';

export interface NamedConnection {
  name: string;
  connection: Connection;
}

/** The stored connections, mappings and workflows. */
export class Catalog {
  constructor(
    private readonly database: Database,
    private readonly box: SecretBox,
  ) {}

  /** Runs the action on a consistent snapshot of the catalog. */
  read<T>(action: (view: CatalogView) => Promise<T>): Promise<T> {
    return this.database.use((pool) =>
      pool.transaction('REPEATABLE READ', (manager) => action(new CatalogView(manager, this.box))),
    );
  }

  /** Runs the action under the catalog's lock, so that what it has checked is still true when it writes. */
  edit<T>(action: (editor: CatalogEditor) => Promise<T>): Promise<T> {
    return this.database.exclusively('catalog', (manager) => action(new CatalogEditor(manager, this.box)));
  }
}

export class CatalogView {
  constructor(
    protected readonly manager: EntityManager,
    protected readonly box: SecretBox,
  ) {}

  async connection(name: string): Promise<Connection | null> {
    const [found] = await this.findConnections({ where: { name } });
    return found?.connection ?? null;
  }

  async allConnections(): Promise<Record<string, Connection>> {
    return byName(await this.findConnections({ order: { name: 'ASC' } }));
  }

  async connectionsOf(mapping: WrittenMapping): Promise<Record<string, Connection>> {
    return byName(await this.findConnections({ where: { name: In(connectionNamesOf(mapping)) } }));
  }

  connectionsAfter(after = ''): Promise<NamedConnection[]> {
    return this.findConnections({ where: { name: MoreThan(after) }, order: { name: 'ASC' } });
  }

  async connectionPage(request: PageRequest): Promise<Page<NamedConnection>> {
    return pageOf(await this.findConnections(pageQuery(request)), request.limit, ({ name }) => name);
  }

  async mapping(name: string): Promise<WrittenMapping | null> {
    const [found] = await this.findMappings({ where: { name } });
    return found ?? null;
  }

  mappingsNamed(names: string[]): Promise<WrittenMapping[]> {
    return this.findMappings({ where: { name: In(names) } });
  }

  mappingsUsing(connection: string): Promise<WrittenMapping[]> {
    return this.findMappings({ where: { connections: ArrayContains([connection]) }, order: { name: 'ASC' } });
  }

  allMappings(): Promise<WrittenMapping[]> {
    return this.findMappings({ order: { name: 'ASC' } });
  }

  async mappingPage(request: PageRequest): Promise<Page<WrittenMapping>> {
    return pageOf(await this.findMappings(pageQuery(request)), request.limit, ({ name }) => name);
  }

  async mappingNames(): Promise<string[]> {
    return (await this.manager.find(MappingEntity, { select: { name: true } })).map(({ name }) => name);
  }

  async workflow(name: string): Promise<Workflow | null> {
    const [found] = await this.findWorkflows({ where: { name } });
    return found ?? null;
  }

  workflowsUsing(mapping: string): Promise<Workflow[]> {
    return this.findWorkflows({ where: { mappings: ArrayContains([mapping]) }, order: { name: 'ASC' } });
  }

  async workflowPage(request: PageRequest): Promise<Page<Workflow>> {
    return pageOf(await this.findWorkflows(pageQuery(request)), request.limit, ({ name }) => name);
  }

  private async findWorkflows(query: FindManyOptions<WorkflowEntity>): Promise<Workflow[]> {
    return (await this.manager.find(WorkflowEntity, query)).map(({ name, definition, sealedNotify }) => ({
      ...definition,
      ...(sealedNotify !== null && { notify: this.box.open<Receiver[]>(subjectOf('workflow', name), sealedNotify) }),
    }));
  }

  private async findConnections(query: FindManyOptions<ConnectionEntity>): Promise<NamedConnection[]> {
    const found = await this.manager.find(ConnectionEntity, query);
    return found.map(({ name, sealed }) => ({
      name,
      connection: this.box.open(subjectOf('connection', name), sealed),
    }));
  }

  private async findMappings(query: FindManyOptions<MappingEntity>): Promise<WrittenMapping[]> {
    const found = await this.manager.find(MappingEntity, query);
    return found.map(({ name, sealed }) => this.box.open(subjectOf('mapping', name), sealed));
  }
}

export class CatalogEditor extends CatalogView {
  async saveConnection(name: string, connection: Connection): Promise<void> {
    await this.manager.upsert(
      ConnectionEntity,
      { name, sealed: this.box.seal(subjectOf('connection', name), connection) },
      ['name'],
    );
    await reviseFollowsUsing(this.manager, name);
  }

  async deleteConnection(name: string): Promise<void> {
    await this.manager.delete(ConnectionEntity, { name });
  }

  async saveMapping(mapping: WrittenMapping): Promise<void> {
    const { name } = mapping;
    const entity = {
      name,
      sealed: this.box.seal(subjectOf('mapping', name), mapping),
      connections: connectionNamesOf(mapping),
      notifies: mapping.notify !== undefined,
    };
    if (!(await this.manager.existsBy(MappingEntity, { name }))) await takeName(this.manager, name);
    await this.manager.upsert(MappingEntity, entity, ['name']);
    await saveSchedule(this.manager, 'mapping', mapping);
    await saveSchedule(this.manager, 'verify', { name, schedule: mapping.verify?.schedule });
    await saveFollow(this.manager, mapping);
  }

  /** Changes only the metadata. The mapping's state must have been moved in its targets. */
  async renameMapping(mapping: WrittenMapping, to: string): Promise<void> {
    const renamed = (name: string): string => (name === mapping.name ? to : name);
    await this.saveMapping({ ...mapping, name: to });
    await moveRecords(this.manager, mapping.name, to, isWildcard(mapping));
    for (const workflow of await this.workflowsUsing(mapping.name)) {
      const steps = workflow.mappings.map((step) => ({
        ...step,
        name: renamed(step.name),
        needs: step.needs?.map(renamed),
      }));
      await this.saveWorkflow({ ...workflow, mappings: steps });
    }
    await this.deleteMapping(mapping.name);
  }

  async deleteMapping(name: string): Promise<void> {
    await this.manager.delete(MappingEntity, { name });
    await saveSchedule(this.manager, 'mapping', { name });
    await saveSchedule(this.manager, 'verify', { name });
    await this.forgetNotices(name);
  }

  async saveWorkflow({ notify, ...definition }: Workflow): Promise<void> {
    const { name } = definition;
    const sealedNotify = notify ? this.box.seal(subjectOf('workflow', name), notify) : null;
    const mappings = definition.mappings.map((step) => step.name);
    if (!(await this.manager.existsBy(WorkflowEntity, { name }))) await takeName(this.manager, name);
    await this.manager.upsert(WorkflowEntity, { name, definition, sealedNotify, mappings }, ['name']);
    await saveSchedule(this.manager, 'workflow', definition);
  }

  async renameWorkflow(workflow: Workflow, to: string): Promise<void> {
    await this.saveWorkflow({ ...workflow, name: to });
    await moveRecords(this.manager, workflow.name, to, false);
    await this.deleteWorkflow(workflow.name);
  }

  async deleteWorkflow(name: string): Promise<void> {
    await this.manager.delete(WorkflowEntity, { name });
    await saveSchedule(this.manager, 'workflow', { name });
    await this.forgetNotices(name);
  }

  private async forgetNotices(name: string): Promise<void> {
    await this.manager.query('DELETE FROM _millrace_service_told WHERE name = $1', [name]);
  }
}

function subjectOf(kind: 'connection' | 'mapping' | 'workflow', name: string): string {
  return `${kind} "${name}"`;
}

function byName(connections: NamedConnection[]): Record<string, Connection> {
  return Object.fromEntries(connections.map(({ name, connection }) => [name, connection]));
}

function pageQuery({ limit, after = '' }: PageRequest): FindManyOptions<{ name: string }> {
  return { where: { name: MoreThan(after) }, order: { name: 'ASC' }, take: limit + 1 };
}
