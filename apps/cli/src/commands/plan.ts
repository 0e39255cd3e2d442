import { connectors } from '#connectors';
import { Connections, expandMapping, previewRun, refuseRivals, TargetTables, withProjectFile } from '#engine';
import { MillraceError, type Preview } from '#model';
import { EXIT, exitCodeOf } from '../exit-codes.js';
import { requireRunOptions, type RunFlags, runOptionsOf, showRunOptions } from '../flags.js';
import type { ReportOptions } from '../output/run-report.js';
import { plain, printError, styled } from '../output/terminal.js';
import { loadProject } from '../project-file/load-project.js';
import { chooseMappings } from '../project-file/select-mappings.js';

/** A mapping that cannot be planned does not hide the rest. */
export async function plan(file: string, names: string[], flags: ReportOptions & RunFlags): Promise<void> {
  const project = await loadProject(file);
  const options = runOptionsOf(flags);
  const connections = new Connections(connectors, project.connections);
  const tables = new TargetTables(project.mappings, connections);
  for (const { written, name } of chooseMappings(project, names)) {
    const mappings = await expandMapping(written, connections, name).catch((error: unknown) =>
      reportFault(file, written.name, error),
    );
    requireRunOptions(mappings ?? [], options);
    for (const mapping of mappings ?? []) {
      const preview = await refuseRivals(mapping, tables)
        .then(() => previewRun({ mapping, options }, connections))
        .catch((error: unknown) => reportFault(file, mapping.name, error));
      if (preview) console.log(flags.json ? JSON.stringify(preview) : describe(preview));
    }
  }
}

function reportFault(file: string, mapping: string, thrown: unknown): undefined {
  const error = MillraceError.from(thrown).at(mapping);
  printError(withProjectFile(error.message, file));
  if (process.exitCode !== EXIT.badUsage) process.exitCode = exitCodeOf(error);
}

function describe(preview: Preview): string {
  const { mapping, load, target, guarantee, format, key, bounds, partitions, statements, warnings, risks } = preview;
  const section = (title: string, lines: string[]): string[] =>
    lines.length === 0
      ? []
      : [`  ${styled('bold', title, process.stdout)}`, ...lines.map((line) => plain(line).replace(/^/gm, '    '))];
  return [
    styled('bold', plain(`${mapping}: ${load} into ${target}`), process.stdout),
    `  guarantee: ${guarantee}; chunks: ${format}`,
    ...(preview.options ? [plain(`  options: ${showRunOptions(preview.options)}`)] : []),
    ...(key.length > 0 ? [plain(`  key: ${key.join(', ')}`)] : []),
    ...(bounds ? [plain(`  watermark: ${bounds.from ?? 'none'} now, ${bounds.to ?? 'none'} after the run`)] : []),
    ...section(
      'Partitions',
      partitions.map(({ label, statement }) => `-- ${label}\n${statement};`),
    ),
    ...section(
      'On the target',
      statements.map((statement) => (statement.includes('-- ') ? statement : `${statement};`)),
    ),
    ...section('Warnings', warnings),
    ...section('Risks', risks),
    '',
  ].join('\n');
}
