import { Injectable } from '@nestjs/common';
import { Catalog, type CatalogView, type Page, type PageRequest } from '#metadata';
import { checkWorkflow, type ConfigProblem, hideSecrets, type Workflow, workflowSchema } from '#model';
import { type Preconditions, requirePreconditions } from '../api/preconditions.js';
import { Problem } from '../api/problem.js';

@Injectable()
export class WorkflowsService {
  constructor(private readonly catalog: Catalog) {}

  page(request: PageRequest): Promise<Page<Workflow>> {
    return this.catalog.read((view) => view.workflowPage(request));
  }

  get(name: string): Promise<Workflow> {
    return this.catalog.read((view) => requireWorkflow(view, name));
  }

  /** Returns the workflow that it has replaced, if any. */
  put(workflow: Workflow, expected: Preconditions): Promise<Workflow | null> {
    return this.catalog.edit(async (editor) => {
      const stored = await editor.workflow(workflow.name);
      requirePreconditions(expected, 'workflow', workflow.name, stored && hideSecrets(workflowSchema, stored));
      const problems = checkWorkflow(workflow, await editor.mappingNames());
      problems.push(...(await followedSteps(workflow, editor)));
      if (problems.length > 0) throw Problem.invalid(problems);
      await editor.saveWorkflow(workflow);
      return stored;
    });
  }

  delete(name: string, expected: Preconditions): Promise<void> {
    return this.catalog.edit(async (editor) => {
      requirePreconditions(
        expected,
        'workflow',
        name,
        hideSecrets(workflowSchema, await requireWorkflow(editor, name)),
      );
      await editor.deleteWorkflow(name);
    });
  }
}

/** A follower never ends, so no step could wait for it. */
async function followedSteps({ mappings: steps }: Workflow, view: CatalogView): Promise<ConfigProblem[]> {
  const mappings = await view.mappingsNamed(steps.map(({ name }) => name));
  return mappings
    .filter(({ follow }) => follow)
    .map(({ name }) => ({
      path: ['mappings', steps.findIndex((step) => step.name === name), 'name'],
      message: `mapping "${name}" is followed, and so needs no runs; take it out of the workflow, or remove its "follow"`,
    }));
}

export async function requireWorkflow(view: CatalogView, name: string): Promise<Workflow> {
  const workflow = await view.workflow(name);
  if (!workflow) throw Problem.notFound('workflow', name);
  return workflow;
}
