import { loadConnectors } from '#connectors/load';
import { projectJsonSchema } from '#model';
import { loadProject } from '#project';

/** With a project file, the schema also has the types of that file's plugins. */
export async function schema(file: string | undefined): Promise<void> {
  const plugins = file === undefined ? [] : (await loadProject(file)).plugins;
  console.log(JSON.stringify(projectJsonSchema(await loadConnectors(plugins)), null, 2));
}
