import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { projectJsonSchema } from '#model';
import { apply } from './commands/apply.js';
import { browse } from './commands/browse.js';
import { generate } from './commands/generate.js';
import { plan } from './commands/plan.js';
import { rejects } from './commands/rejects.js';
import { run } from './commands/run.js';
import { migrate, runService, SERVICES } from './commands/service.js';
import { listStates, renameStates, resetState, setState, showState } from './commands/state.js';
import { trigger } from './commands/trigger.js';
import { validate } from './commands/validate.js';
import { verify } from './commands/verify.js';
import { wholeNumber, withRunFlags } from './flags.js';

const FILE = 'the project file, YAML or JSON';
const JSON_RUNS = 'print one line of JSON for each run';

export function createProgram(): Command {
  const { version } = createRequire(import.meta.url)('#package') as { version: string };
  const program = new Command('millrace')
    .description('Moves every row exactly once, and keeps every value exact.')
    .version(version)
    .exitOverride();

  withRunFlags(program.command('run'))
    .description('run mappings or workflows in this process')
    .argument('<file>', FILE)
    .argument('[name...]', 'the mappings or workflows to run; by default all mappings')
    .option('--concurrency <n>', 'mappings at once; by default 1, and 4 within a wildcard or workflow', wholeNumber)
    .option('--json', JSON_RUNS)
    .action(run);

  program
    .command('verify')
    .description('compare source and target, and list the keys that are missing, extra or different')
    .argument('<file>', FILE)
    .argument('[name...]', 'the mappings to verify; by default all')
    .option('--repair', 'mend the rows that differ, then compare again')
    .option('--json', 'print one line of JSON for each mapping')
    .action(verify);

  program
    .command('validate')
    .description('check a project file, its connections and its sources')
    .argument('<file>', FILE)
    .action(validate);

  withRunFlags(program.command('plan'))
    .description('show what a run would do, and change nothing')
    .argument('<file>', FILE)
    .argument('[name...]', 'the mappings; by default all')
    .option('--json', 'print one line of JSON for each mapping')
    .action(plan);

  program
    .command('browse')
    .description("list a connection's tables and views, or show the columns and first rows of one")
    .argument('<file>', FILE)
    .argument('<connection>')
    .argument('[table]')
    .option('--schema <name>', 'look in this schema only')
    .option('--limit <n>', 'the most rows to show; by default 10', wholeNumber)
    .option('--json', 'print JSON')
    .action(browse);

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
    .action(generate);

  program
    .command('rejects')
    .description("show a mapping's rejected rows, newest first")
    .argument('<file>', FILE)
    .argument('<name>', 'the mapping')
    .option('--limit <n>', 'the most rows; by default 20, and all with --json or --out', wholeNumber)
    .option('--json', 'print one line of JSON for each row')
    .addOption(new Option('--out <file>', 'write them as CSV').conflicts('json'))
    .action(rejects);

  const state = program.command('state').description("list, show, set, reset or rename mappings' state");
  state
    .command('list')
    .description('list the state in every target and the slots in every source, also those with no mapping')
    .argument('<file>', FILE)
    .option('--json', 'print JSON')
    .action(listStates);
  const stateCommand = (name: string, description: string): Command =>
    state
      .command(name)
      .description(description)
      .argument('<file>', FILE)
      .argument('<name>', 'the mapping')
      .option('--json', 'print the state as JSON');
  stateCommand('show', 'print the watermark').action(showState);
  stateCommand('set', 'make the next run go on from a value')
    .argument('<value>', 'a value of the cursor')
    .action(setState);
  stateCommand('reset', 'make the next run read everything, and drop its slot; the target keeps its rows').action(
    resetState,
  );
  stateCommand('rename', 'give the state and the slot of a mapping to its new name')
    .argument('<new-name>')
    .action(renameStates);

  for (const [name, service] of Object.entries(SERVICES)) {
    program
      .command(name)
      .description(service.description)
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
  clientCommand('apply', 'send a project file to a server').argument('<file>', FILE).action(apply);
  withRunFlags(clientCommand('trigger', 'start a run on a server'))
    .argument('<name>', 'the mapping or workflow')
    .option('--wait', 'wait for the run to end')
    .option('--json', JSON_RUNS)
    .action(trigger);

  program
    .command('schema')
    .description('print the JSON Schema of the project file, for editors')
    .action(() => console.log(JSON.stringify(projectJsonSchema(), null, 2)));

  return program;
}
