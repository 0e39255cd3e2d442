import { dirname } from 'node:path';
import type { Plugin } from '#connectors/load';
import { type ConfigPath, type ConfigProblem, MillraceError, showPath } from '#model';
import { ProjectDocument } from './project-document.js';
import type { ProjectInput } from './project-input.js';

/** A project before it is checked, which came as a file or as an object. */
export interface ProjectSource {
  /** The folder against which the project's relative paths are resolved. */
  folder: string;
  /** The connectors that stood in an object's `plugins`. They are no part of `value`. */
  connectors: Plugin[];
  value(): unknown;
  /** Reads a refused value as another type, if it could have two. */
  reinterpret(path: ConfigPath): void;
  refuse(problems: ConfigProblem[]): MillraceError;
}

export async function fileSource(file: string): Promise<ProjectSource> {
  const document = await ProjectDocument.read(file);
  document.replaceVariables(process.env);
  return {
    folder: dirname(file),
    connectors: [],
    value: () => document.value(),
    reinterpret: (path) => document.reinterpret(path),
    refuse: (problems) => document.refuse(problems),
  };
}

/** An object's values are taken as they are: a program reads its own environment. */
export function objectSource(project: ProjectInput<Plugin>): ProjectSource {
  const plugins = Array.isArray(project?.plugins) ? project.plugins : undefined;
  const isConnector = (plugin: Plugin): boolean => typeof plugin === 'object' && plugin !== null;
  return {
    folder: process.cwd(),
    connectors: plugins?.filter(isConnector) ?? [],
    value: () => (plugins ? { ...project, plugins: plugins.filter((plugin) => !isConnector(plugin)) } : project),
    reinterpret: () => undefined,
    refuse: (problems) =>
      new MillraceError(
        'invalid_config',
        problems.map(({ path, message }) => `${showPath(path) || 'the project'}: ${message}`).join('\n'),
      ),
  };
}
