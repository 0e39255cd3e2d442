import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import reactHooks from 'eslint-plugin-react-hooks';
import typescript from 'typescript-eslint';
import imports from './scripts/lint-imports.js';

// A project may import only from the layers below its own, so peers never import each other.
const layers = [
  ['apps/cli'],
  ['libs/library', 'libs/conformance'],
  ['services/orchestrator', 'services/extractor', 'services/loader'],
  ['libs/platform', 'libs/metadata', 'libs/project'],
  ['libs/engine', 'libs/connectors'],
  ['libs/connector-api'],
  ['libs/kits'],
  ['libs/sql', 'libs/staging'],
  ['libs/model'],
];

// The connectors that import from another connector's folder. The file connector reads with DuckDB.
const BUILDS_ON = { redshift: 'postgres', informix: 'odbc', file: 'duckdb' };

const TESTS = ['**/*.test.ts', '**/tests/**'];

const nameOf = (project) => project.split('/')[1];

function importDirection(project, depth) {
  const allowed = [
    ...layers
      .slice(depth + 1)
      .flat()
      .map(nameOf),
    'package',
  ];
  const patterns = [
    {
      regex: `^#(?!(${allowed.join('|')})(/|$))`,
      message: `${project} may import only: ${allowed.map((name) => `#${name}`).join(', ')}.`,
    },
    { regex: '^\\.\\./.*/src(/|$)', message: 'Import another project by its #name.' },
  ];
  return {
    files: [`${project}/src/**/*.ts`],
    ignores: TESTS,
    rules: {
      'no-restricted-imports': ['error', { patterns }],
      // The rule above does not see import().
      'no-restricted-syntax': [
        'error',
        ...patterns.map(({ regex, message }) => ({
          selector: `ImportExpression[source.value=/${regex.replaceAll('/', '\\u002F')}/]`,
          message,
        })),
      ],
    },
  };
}

export const typedFiles = {
  files: ['{apps,services,libs}/*/src/**/*.ts', 'bench/**/*.ts'],
  ignores: [...TESTS, 'apps/console/**'],
};

export default defineConfig(
  globalIgnores(['dist', '.nx', '.cache', 'apps/console/src/api/openapi.d.ts']),
  js.configs.recommended,
  typescript.configs.recommended,
  {
    files: ['**/*.{js,mjs}'],
    languageOptions: {
      globals: {
        process: 'readonly',
        console: 'readonly',
        fetch: 'readonly',
        URL: 'readonly',
        URLSearchParams: 'readonly',
      },
    },
  },
  {
    ...typedFiles,
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
      // A hook of a base class may take what only its overrides use.
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
      eqeqeq: 'error',
    },
  },
  {
    // Without the rules that need types, since those of the API exist only once the type check has made them.
    files: ['apps/console/src/**/*.{ts,tsx}'],
    ignores: ['**/*.test.ts'],
    plugins: { 'react-hooks': reactHooks },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-non-null-assertion': 'error',
      'react-hooks/rules-of-hooks': 'error',
      'react-hooks/exhaustive-deps': 'error',
      eqeqeq: 'error',
      'no-restricted-imports': [
        'error',
        { patterns: [{ regex: '^#|^\\.\\./.*/src(/|$)', message: 'The console uses only the public API.' }] },
      ],
      'no-restricted-syntax': [
        'error',
        { selector: 'JSXAttribute[name.name="dangerouslySetInnerHTML"]', message: "Users' text stays text." },
      ],
    },
  },
  {
    files: ['{apps,services,libs}/*/src/**/*.{ts,tsx}'],
    ignores: TESTS,
    plugins: { imports },
    rules: { 'imports/no-cycle': 'error', 'imports/connectors-apart': ['error', BUILDS_ON] },
  },
  layers.flatMap((projects, depth) => projects.map((project) => importDirection(project, depth))),
);
