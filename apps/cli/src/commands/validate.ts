import { checkSource, expandMapping, refuseConflicts, TargetTables } from '#engine';
import { connectionNamesOf, entriesOf, type Mapping, MillraceError } from '#model';
import { connectionsOf, loadProject } from '#project';
import { EXIT } from '../exit-codes.js';
import { count, printError, printSuccess, printWarning } from '../output/terminal.js';

/** Checks the project's connections and mappings, reports every problem, and changes nothing. */
export async function validate(file: string): Promise<void> {
  const project = await loadProject(file);
  const connections = connectionsOf(project);
  const names = Object.keys(project.connections);
  const unreachable = new Set<string>();
  for (const name of names) {
    if (!(await passes(connections.test(name)))) unreachable.add(name);
  }
  const tables = new TargetTables(project.mappings, connections);
  for (const [index, mapping] of project.mappings.entries()) {
    const used = connectionNamesOf(mapping);
    if (used.some((name) => unreachable.has(name))) continue;
    const sources = [mapping.source, ...entriesOf(mapping).map(({ entry }) => entry)];
    const fedEarlier = project.mappings
      .slice(0, index)
      .flatMap(({ target, targets = [target] }) => targets)
      .some((target) => sources.some(({ connection }) => connection === target?.connection));
    const excuseMissing = (name: string) => (error: unknown) => {
      const { code, message } = MillraceError.from(error);
      if (code !== 'not_found' || !fedEarlier) throw error;
      printWarning(`${name}: ${message} (an earlier mapping may make it)`);
    };
    const check = async (concrete: Mapping): Promise<void> => {
      await passes(refuseConflicts(concrete, tables), concrete.name);
      const inspection = await connections.inspectTarget(concrete);
      await checkSource(concrete, inspection, connections).catch(excuseMissing(concrete.name));
    };
    const checkAll = async (): Promise<void> => {
      for (const concrete of await expandMapping(mapping, connections)) await passes(check(concrete), concrete.name);
    };
    await passes(checkAll().catch(excuseMissing(mapping.name)), mapping.name);
  }
  if (process.exitCode === EXIT.badUsage) return;
  printSuccess(`${file} is valid: ${count(names.length, 'connection')}, ${count(project.mappings.length, 'mapping')}`);
}

async function passes(check: Promise<void>, place?: string): Promise<boolean> {
  try {
    await check;
    return true;
  } catch (thrown) {
    const error = MillraceError.from(thrown);
    printError((place === undefined ? error : error.at(place)).message);
    process.exitCode = EXIT.badUsage;
    return false;
  }
}
