import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { Workflow } from '#model';

@Entity('_millrace_service_workflows')
export class WorkflowEntity {
  @PrimaryColumn('text')
  name!: string;

  /** The definition is not encrypted, because a workflow contains no secret. */
  @Column('json')
  definition!: Workflow;

  /** The names of the mappings that the workflow runs. */
  @Column('text', { array: true })
  mappings!: string[];
}
