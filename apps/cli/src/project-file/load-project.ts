import { dirname, resolve } from 'node:path';
import { connectors } from '#connectors';
import { checkMapping } from '#engine';
import {
  checkConfig,
  checkWorkflow,
  type ConfigProblem,
  isUrl,
  type WrittenMapping,
  type Project,
  projectSchema,
  showPath,
  withFileTarget,
  withName,
  type Workflow,
} from '#model';
import { ProjectDocument } from './project-document.js';
import { readTemplates } from './read-templates.js';

/** Reads and checks a project file, without connecting to anything. */
export async function loadProject(file: string): Promise<Project> {
  const document = await ProjectDocument.read(file);
  document.replaceVariables(process.env);
  const first = checkConfig(projectSchema, document.value());
  for (const { path } of first.problems ?? []) document.reinterpret(path);
  const checked = first.problems ? checkConfig(projectSchema, document.value()) : first;
  if (checked.problems) {
    const asWritten = (problem: ConfigProblem): ConfigProblem =>
      first.problems?.find(({ path }) => showPath(path) === showPath(problem.path)) ?? problem;
    throw document.refuse(checked.problems.map(asWritten));
  }

  const { connections, workflows } = checked.value;
  const mappings = checked.value.mappings.map((mapping) =>
    withName(connections[mapping.source.connection ?? '']?.type === 'file' ? withFileTarget(mapping) : mapping),
  );
  const project = { connections, mappings, workflows };
  for (const connection of Object.values(project.connections)) {
    const place = 'state' in connection && connection.state ? connection.state : connection;
    if ('path' in place && !isUrl(place.path)) place.path = resolve(dirname(file), place.path);
  }
  const unread = await Promise.all(mappings.map((mapping) => readTemplates(mapping, dirname(file))));
  if (unread.flat().length > 0)
    throw document.refuse(unread.flatMap((found, index) => within(['mappings', index], found)));
  const problems = [
    ...mappings.flatMap((mapping, index) => within(['mappings', index], mappingProblems(mapping, project))),
    ...workflows.flatMap((workflow, index) => within(['workflows', index], workflowProblems(workflow, project))),
  ];
  if (problems.length > 0) throw document.refuse(problems);
  return project;
}

function mappingProblems(mapping: WrittenMapping, { connections, mappings }: Project): ConfigProblem[] {
  const problems = checkMapping(mapping, connections, connectors);
  if (mappings.find(({ name }) => name === mapping.name) !== mapping) {
    problems.push({ path: ['name'], message: `an earlier mapping is also named "${mapping.name}"` });
  }
  return problems;
}

function workflowProblems(workflow: Workflow, { mappings, workflows }: Project): ConfigProblem[] {
  const problems = checkWorkflow(
    workflow,
    mappings.map(({ name }) => name),
  );
  if (workflows.find(({ name }) => name === workflow.name) !== workflow) {
    problems.push({ path: ['name'], message: `an earlier workflow is also named "${workflow.name}"` });
  }
  return problems;
}

function within(place: ConfigProblem['path'], problems: ConfigProblem[]): ConfigProblem[] {
  return problems.map(({ path, message }) => ({ path: [...place, ...path], message }));
}
