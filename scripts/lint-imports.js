// ESLint rules for what no single import statement shows: cycles, and which connector may build on which.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const checkout = fileURLToPath(new URL('..', import.meta.url));
const shown = (file) => relative(checkout, file).replaceAll(sep, '/');

/**
 * The file that a relative import names. An import by #name leads to a lower layer, and so is never part of a cycle.
 * @param {string} importer
 * @param {string} specifier
 */
function fileOf(importer, specifier) {
  if (!specifier.startsWith('.')) return undefined;
  const stem = resolve(dirname(importer), specifier.replace(/\.js$/, ''));
  return [`${stem}.ts`, `${stem}.tsx`].find(existsSync);
}

/** By file. An editor keeps ESLint running, so an entry counts only while its file is unchanged. */
const known = new Map();

/** @param {string} file */
function importsOf(file) {
  const { mtimeMs } = statSync(file);
  if (known.get(file)?.mtimeMs !== mtimeMs) {
    const { importedFiles } = ts.preProcessFile(readFileSync(file, 'utf8'));
    known.set(file, { mtimeMs, files: importedFiles.flatMap(({ fileName }) => fileOf(file, fileName) ?? []) });
  }
  return known.get(file).files;
}

/** The shortest chain of imports from one file to another, or undefined. */
function chainBetween(start, goal) {
  const chains = new Map([[start, [start]]]);
  for (const [file, chain] of chains) {
    if (file === goal) return chain;
    for (const next of importsOf(file)) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  return undefined;
}

/** A rule that reports what `faultOf` says about each relative import, static or dynamic. */
function importRule(faultOf, { schema = [] } = {}) {
  return {
    meta: { schema },
    create(context) {
      const check = ({ source }) => {
        const imported = typeof source?.value === 'string' && fileOf(context.filename, source.value);
        const message = imported && faultOf(context.filename, imported, ...context.options);
        if (message) context.report({ node: source, message });
      };
      return { 'ImportDeclaration, ImportExpression, ExportAllDeclaration, ExportNamedDeclaration': check };
    },
  };
}

const connectorOf = (file) => /^libs\/connectors\/src\/([^/]+)\//.exec(shown(file))?.[1];

export default {
  rules: {
    'no-cycle': importRule((importer, imported) => {
      const chain = chainBetween(imported, importer);
      return chain && `This import closes a cycle: ${chain.map(shown).join(' → ')}.`;
    }),
    'connectors-apart': importRule(
      (importer, imported, buildsOn) => {
        const [own, other] = [connectorOf(importer), connectorOf(imported)];
        if (!own || own === other || (other && buildsOn[own] === other)) return undefined;
        return `The connector ${own} may not import ${shown(imported)}. Move what connectors share into libs/kits.`;
      },
      { schema: [{ type: 'object' }] },
    ),
  },
};
