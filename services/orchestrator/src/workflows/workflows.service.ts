import { Injectable } from '@nestjs/common';
import { Catalog, type CatalogView, type Page, type PageRequest } from '#metadata';
import { checkWorkflow, type ConfigProblem, type Workflow } from '#model';
import { takenProblem } from '../api/create-only.js';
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

  put(workflow: Workflow, createOnly: boolean): Promise<{ created: boolean }> {
    return this.catalog.edit(async (editor) => {
      const problems = checkWorkflow(workflow, await editor.mappingNames());
      problems.push(...(await followedSteps(workflow, editor)));
      if (problems.length > 0) throw Problem.invalid(problems);
      const stored = await editor.workflow(workflow.name);
      if (stored && createOnly) throw takenProblem('workflow', workflow.name);
      await editor.saveWorkflow(workflow);
      return { created: !stored };
    });
  }

  delete(name: string): Promise<void> {
    return this.catalog.edit(async (editor) => {
      await requireWorkflow(editor, name);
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
