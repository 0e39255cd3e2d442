// ESLint and the type checker in one process, so that the types are worked out once.
import { ESLint } from 'eslint';
import ts from 'typescript';
import { typedFiles } from '../eslint.config.js';

const host = { ...ts.sys, getCanonicalFileName: (name) => name, getNewLine: () => '\n' };
const { config, error } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
const { fileNames, options, errors } = ts.parseJsonConfigFileContent(config, ts.sys, process.cwd());
const program = ts.createProgram(fileNames, options);
const faults = [...(error ? [error] : []), ...errors, ...ts.getPreEmitDiagnostics(program)];
process.stdout.write(ts.formatDiagnostics(faults, host));

const parserOptions = { projectService: false, programs: [program] };
const eslint = new ESLint({ overrideConfig: { ...typedFiles, languageOptions: { parserOptions } } });
const results = await eslint.lintFiles(process.argv.length > 2 ? process.argv.slice(2) : '.');
process.stdout.write(await (await eslint.loadFormatter()).format(results));

if (faults.length > 0 || results.some(({ errorCount }) => errorCount > 0)) process.exitCode = 1;
