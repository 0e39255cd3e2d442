import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { connectors } from '#connectors';
import { checkMapping, Connections, newRunId, previewRun, runAllLocally, verifyMapping } from '#engine';
import {
  checkConfig,
  type ConfigProblem,
  type Connection,
  type Mapping,
  mappingSchema,
  type Preview,
  type Run,
  runnable,
  type RunOptions,
  showPath,
  type Verification,
  withName,
} from '#model';
import { openStaging } from '#staging';
import { tempFolder } from '#testing';
import { type Database, DATABASES, type System } from './databases.js';

/** Databases by name, the folders `inbox` and `outbox`, and runs among them in this process. */
export class Estate<Name extends string> {
  private constructor(
    readonly databases: Record<Name, Database>,
    readonly configs: Record<string, Connection>,
    readonly folders: Record<'inbox' | 'outbox', string>,
  ) {}

  static async of<Name extends string>(systems: Record<Name, System>): Promise<Estate<Name>> {
    const databases = {} as Record<Name, Database>;
    const folders = { inbox: await tempFolder(), outbox: await tempFolder() };
    const configs: Record<string, Connection> = {
      inbox: { type: 'file', path: folders.inbox },
      outbox: { type: 'file', path: folders.outbox },
    };
    for (const name of Object.keys(systems) as Name[]) {
      databases[name] = await DATABASES[systems[name]]();
      configs[name] = databases[name].connection;
    }
    return new Estate(databases, configs, folders);
  }

  get connections(): Connections {
    return new Connections(connectors, this.configs);
  }

  /** Sorted, with a space between values and a dash for NULL. */
  async rows(name: Name, sql: string): Promise<string[]> {
    return (await this.databases[name].sql(sql)).map((row) => row.map((value) => value ?? '-').join(' ')).sort();
  }

  file(name: string, text: string): Promise<void> {
    return writeFile(join(this.folders.inbox, name), text);
  }

  /** Throws what a project file with it would be refused for. */
  mapping(settings: object): Mapping {
    const refuse = (problems: ConfigProblem[]): never => {
      throw new Error(problems.map(({ path, message }) => `${showPath(path)}: ${message}`).join('\n'));
    };
    const checked = checkConfig(mappingSchema, { name: 'm', ...settings });
    const written = checked.problems ? refuse(checked.problems) : withName(checked.value);
    const problems = checkMapping(written, this.configs, connectors);
    return problems.length > 0 ? refuse(problems) : runnable(written);
  }

  plan(settings: object): Promise<Preview> {
    return previewRun({ mapping: this.mapping(settings) }, this.connections);
  }

  verify(settings: object): Promise<Verification> {
    const definition = { mapping: this.mapping(settings), connections: this.configs };
    return verifyMapping(definition, { connectors, cancel: new AbortController().signal });
  }

  /** Several commit together. */
  async attempt([first, ...others]: object[], options?: RunOptions): Promise<Run[]> {
    const together = others.map((settings) => ({ id: newRunId(), mapping: this.mapping(settings) }));
    const definition = {
      mapping: this.mapping(first ?? {}),
      connections: this.configs,
      options,
      ...(others.length > 0 && { together }),
    };
    const control = { cancel: new AbortController().signal, onProgress: () => undefined, onRetry: () => undefined };
    const staging = await openStaging(await tempFolder());
    return runAllLocally(definition, { connectors, staging, concurrency: 4, lockPatienceMs: 30_000 }, control);
  }

  /** A run that does not succeed throws. */
  async run(settings: object, options?: RunOptions): Promise<Run> {
    const [run] = await this.attempt([settings], options);
    if (!run || run.error) throw new Error(`${run?.error?.code}: ${run?.error?.message}`);
    return run;
  }
}
