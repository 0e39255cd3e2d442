import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { migrate, runService, SERVICES, variablesHelp } from './commands/service.js';
import { repeated, wholeNumber, withRunFlags } from './flags.js';

const FILE = 'the project file, YAML or JSON';
const JSON_RUNS = 'print one line of JSON for each run';

/** Loading modules is most of a short run's time, so a command's code is loaded only when it is the one to run. */
function lazily<Arguments extends unknown[]>(
  load: () => Promise<(...given: Arguments) => Promise<void>>,
): (...given: Arguments) => Promise<void> {
  return async (...given) => (await load())(...given);
}

export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('#package') as { version: string };
  const program = new Command('millrace')
    .description('Moves every row exactly once, and keeps every value exact.')
    .version(version)
    // An argument that is refused may be a URL with its password.
    .configureOutput({ outputError: (text, write) => write(text.replace(/(:\/\/|=|:(?=\S*@))\S.*(?=')/s, '$1…')) })
    .hook('preAction', async () => (await import('./limit-garbage.js')).limitGarbage())
    .exitOverride();

  const copy = program
    .command('copy')
    .description('copy a database, a table or files, with no project file')
    .argument('<source>', 'a URL, a file, a folder, or - for CSV on standard input')
    .argument('<target>', 'a URL, a file, a folder, or - for CSV on standard output')
    .option('--table <pattern...>', 'these tables only')
    .option('--exclude <pattern...>', 'all tables but these')
    .option('--schema <name...>', 'these schemas only')
    .option('--target-schema <name>', 'put every table into this schema')
    .option('--target-table <name>', "the table's name in the target; {table} is its name in the source")
    .option('--load <type>', 'the load type; by default the target is made equal to the source')
    .option('--key <column...>', "the columns that identify a row; by default the source's primary key")
    .option('--cursor <column>', 'read only the rows in which this column has risen')
    .option('--replace', 'replace the rows of tables that this copy did not make')
    .option('--follow', 'keep the target current until SIGINT or SIGTERM')
    .addOption(
      new Option('--cutover', 'once writes have stopped: drain, verify, set sequences, drop the slot').conflicts(
        'follow',
      ),
    )
    .option('--repair', 'with --cutover, mend the rows that differ')
    .option('--plan', 'show the DDL, and change nothing')
    .option('--save <file>', 'also write the project file of this copy, without secrets')
    .option('--json', JSON_RUNS)
    .option('--plugin <name>', 'a package or a module with connectors', repeated)
    .action(lazily(async () => (await import('./commands/copy.js')).copy));
  for (const end of ['source', 'target']) {
    copy
      .option(`--${end}-set <name=value>`, `a setting of the ${end}'s connection, such as tls.mode=require`, repeated)
      .option(`--${end}-set-file <name=path>`, 'the same, with the value from a file', repeated)
      .option(`--${end}-ssh <user@host>`, `reach the ${end} through this SSH server`);
  }

  program
    .command('cutover')
    .description('once writes have stopped: drain, verify every table, set sequences and drop the slot')
    .argument('<file>', FILE)
    .argument('<name>', 'the mapping')
    .option('--repair', 'mend the rows that differ')
    .option('--json', 'print the result as JSON')
    .action(lazily(async () => (await import('./commands/cutover.js')).cutover));

  withRunFlags(program.command('run'))
    .description('run mappings or workflows in this process')
    .argument('<file>', FILE)
    .argument('[name...]', 'the mappings or workflows to run; by default all mappings')
    .option('--follow', 'keep the targets current until SIGINT or SIGTERM')
    .option('--concurrency <n>', 'mappings at once; by default 1, and 4 within a wildcard or workflow', wholeNumber)
    .option('--json', JSON_RUNS)
    .action(lazily(async () => (await import('./commands/run.js')).run));

  program
    .command('verify')
    .description('compare source and target, and list the keys that are missing, extra or different')
    .argument('<file>', FILE)
    .argument('[name...]', 'the mappings to verify; by default all')
    .option('--repair', 'mend the rows that differ, then compare again')
    .option('--json', 'print one line of JSON for each mapping')
    .action(lazily(async () => (await import('./commands/verify.js')).verify));

  program
    .command('validate')
    .description('check a project file, its connections and its sources')
    .argument('<file>', FILE)
    .action(lazily(async () => (await import('./commands/validate.js')).validate));

  program
    .command('doctor')
    .description('try connections against their servers, and print a report with no secrets')
    .argument('<file>', FILE)
    .argument('[connection]', 'by default all')
    .option('--schema <name>', 'also load hard values and every kind of load, in tables of this scratch schema')
    .option('--json', 'print one line of JSON for each check')
    .action(lazily(async () => (await import('./commands/doctor.js')).doctor));

  withRunFlags(program.command('plan'))
    .description('show what a run would do, and change nothing')
    .argument('<file>', FILE)
    .argument('[name...]', 'the mappings; by default all')
    .option('--json', 'print one line of JSON for each mapping')
    .action(lazily(async () => (await import('./commands/plan.js')).plan));

  program
    .command('browse')
    .description("list a connection's tables and views, or show the columns and first rows of one")
    .argument('<file>', FILE)
    .argument('<connection>')
    .argument('[table]')
    .option('--schema <name>', 'look in this schema only')
    .option('--limit <n>', 'the most rows to show; by default 10', wholeNumber)
    .option('--json', 'print JSON')
    .action(lazily(async () => (await import('./commands/browse.js')).browse));

  program
    .command('generate')
    .description('print a project file with a mapping for each table and view of a connection')
    .argument('<file>', FILE)
    .requiredOption('--source <connection>')
    .requiredOption('--target <connection>')
    .option('--schema <name...>', 'these schemas only')
    .option('--table <pattern...>', 'these tables and views only')
    .option('--no-views', 'leave views out')
    .option('--target-schema <name>', 'put every table into this schema')
    .action(lazily(async () => (await import('./commands/generate.js')).generate));

  program
    .command('rejects')
    .description("show a mapping's rejected rows, newest first")
    .argument('<file>', FILE)
    .argument('<name>', 'the mapping')
    .option('--limit <n>', 'the most rows; by default 20, and all with --json or --out', wholeNumber)
    .option('--json', 'print one line of JSON for each row')
    .addOption(new Option('--out <file>', 'write them as CSV').conflicts('json'))
    .action(lazily(async () => (await import('./commands/rejects.js')).rejects));

  const state = program.command('state').description("list, show, set, reset or rename mappings' state");
  state
    .command('list')
    .description('list the state in every target and the slots in every source, also those with no mapping')
    .argument('<file>', FILE)
    .option('--json', 'print JSON')
    .action(lazily(async () => (await import('./commands/state.js')).listStates));
  const stateCommand = (name: string, description: string): Command =>
    state
      .command(name)
      .description(description)
      .argument('<file>', FILE)
      .argument('<name>', 'the mapping')
      .option('--json', 'print the state as JSON');
  stateCommand('show', 'print the watermark').action(
    lazily(async () => (await import('./commands/state.js')).showState),
  );
  stateCommand('set', 'make the next run go on from a value')
    .argument('<value>', 'a value of the cursor')
    .action(lazily(async () => (await import('./commands/state.js')).setState));
  stateCommand('reset', 'make the next run read everything, and drop its slot; the target keeps its rows').action(
    lazily(async () => (await import('./commands/state.js')).resetState),
  );
  stateCommand('rename', 'give the state and the slot of a mapping to its new name')
    .argument('<new-name>')
    .action(lazily(async () => (await import('./commands/state.js')).renameStates));

  for (const [name, service] of Object.entries(SERVICES)) {
    program
      .command(name)
      .description(service.description)
      .addHelpText('after', variablesHelp(service))
      .action(() => runService(service));
  }
  program
    .command('migrate')
    .description("check an orchestrator's settings and key, and bring the service's tables up to date")
    .action(migrate);

  const clientCommand = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .option('--server <url>', 'by default MILLRACE_SERVER_URL, or the server on this machine')
      .option('--token <token>', 'by default MILLRACE_API_TOKEN, or the token that "serve" made here');
  clientCommand('apply', 'send a project file to a server')
    .argument('<file>', FILE)
    .action(lazily(async () => (await import('./commands/apply.js')).apply));
  withRunFlags(clientCommand('trigger', 'start a run on a server'))
    .argument('<name>', 'the mapping or workflow')
    .option('--wait', 'wait for the run to end')
    .option('--json', JSON_RUNS)
    .action(lazily(async () => (await import('./commands/trigger.js')).trigger));

  clientCommand('pause', 'make a server stop following a mapping, until it is resumed')
    .argument('<name>', 'the mapping')
    .option('--json', 'print its status as JSON')
    .action(lazily(async () => (await import('./commands/follows.js')).pause));
  clientCommand('resume', 'make a server go on following a paused mapping')
    .argument('<name>', 'the mapping')
    .option('--json', 'print its status as JSON')
    .action(lazily(async () => (await import('./commands/follows.js')).resume));
  clientCommand('lag', 'show the state and the lag of the mappings that a server follows')
    .argument('[name]', 'the mapping; by default all')
    .option('--json', 'print one line of JSON for each mapping')
    .action(lazily(async () => (await import('./commands/follows.js')).showFollows));

  program
    .command('schema')
    .description('print the JSON Schema of the project file, for editors')
    .argument('[file]', "a project file, to include its plugins' types")
    .action(lazily(async () => (await import('./commands/schema.js')).schema));

  return program;
}
