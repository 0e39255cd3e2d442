import { expandMapping, findWritten } from '#engine';
import { type Mapping, MillraceError, type Project, suggestion, type Workflow, type WrittenMapping } from '#model';
import { connectionsOf, type LoadedProject } from './load-project.js';

/** A mapping of the file, and the name by which it was asked for: its own, or that of one of its tables. */
export interface Choice {
  written: WrittenMapping;
  name: string;
}

/** Resolves names to mappings and workflows. With no names, it returns all mappings. */
export function chooseWork(project: Project, names: string[]): (Choice | Workflow)[] {
  if (names.length === 0) return chooseMappings(project, names);
  return [...new Set(names)].flatMap<Choice | Workflow>((name) => {
    const workflow = project.workflows.find((candidate) => candidate.name === name);
    if (workflow) return workflow;
    const choice = chooseOne(project, name);
    return name === choice.written.name || !names.includes(choice.written.name) ? choice : [];
  });
}

/**
 * Resolves names to mappings without connecting. A workflow stands for its mappings, and no names means all mappings.
 */
export function chooseMappings(project: Project, names: string[]): Choice[] {
  if (project.mappings.length === 0) throw new MillraceError('invalid_config', 'the file has no mappings');
  if (names.length === 0) return project.mappings.map((written) => ({ written, name: written.name }));
  return chooseWork(project, names).flatMap((work) =>
    'written' in work ? work : work.mappings.map(({ name }) => chooseOne(project, name)),
  );
}

export function chooseOne(project: Project, name: string): Choice {
  return { written: requireWritten(project, name), name };
}

/** Resolves names to mappings, with every wildcard replaced by its tables. No names means all mappings. */
export async function selectMappings(project: LoadedProject, names: string[]): Promise<Mapping[]> {
  const connections = connectionsOf(project);
  const mappings: Mapping[] = [];
  for (const { written, name } of chooseMappings(project, names)) {
    const expanded = await expandMapping(written, connections, name).catch((error: unknown) => {
      throw MillraceError.from(error).at(written.name);
    });
    mappings.push(...expanded);
  }
  return mappings;
}

/** Resolves a name that must mean exactly one table. */
export async function selectMapping(project: LoadedProject, name: string): Promise<Mapping> {
  const [mapping] = await selectMappings(project, [name]);
  if (mapping?.name === name) return mapping;
  const what = project.workflows.some((workflow) => workflow.name === name) ? 'workflow' : 'wildcard';
  throw new MillraceError(
    'invalid_config',
    `"${name}" is a ${what}; name one of its tables, such as "${mapping?.name}"`,
  );
}

function requireWritten({ mappings, workflows }: Project, name: string): WrittenMapping {
  const found = findWritten(name, mappings);
  if (found) return found;
  const names = [...mappings, ...workflows].map((known) => known.name);
  const hint = suggestion(name, names) || `; it has: ${names.slice(0, 20).join(', ')}`;
  throw new MillraceError('invalid_config', `the file has no mapping "${name}"${hint}`);
}
