import { resolve } from 'node:path';
import { type ConfigPath, type ConfigProblem, messageOf, type Templates, type WrittenMapping } from '#model';
import { readText } from './read-text.js';

/** Gives each template the SQL of its file, so that a server need not read any. Paths start at the mapping. */
export async function readTemplates(mapping: WrittenMapping, folder: string): Promise<ConfigProblem[]> {
  const listed = (field: 'targets' | 'overrides'): [ConfigPath, Templates | undefined][] =>
    (mapping[field] ?? []).map(({ templates }, index) => [[field, index], templates]);
  const places: [ConfigPath, Templates | undefined][] = [
    [[], mapping.templates],
    ...listed('targets'),
    ...listed('overrides'),
  ];
  const problems: ConfigProblem[] = [];
  for (const [place, templates = {}] of places) {
    for (const [kind, template] of Object.entries(templates)) {
      if (template.file === undefined) continue;
      try {
        template.sql = await readText(resolve(folder, template.file));
        if (template.sql.includes('\0')) throw new Error(`${template.file} is not UTF-8 text; save it as UTF-8`);
      } catch (error) {
        problems.push({ path: [...place, 'templates', kind, 'file'], message: messageOf(error) });
      }
    }
  }
  return problems;
}
