import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadProject } from '#project';
import { millrace } from '#testing';
import { PIN, pluginFolder, pluginModule, vaultProject } from './plugin-folder.js';

const FILES = {
  'vault.mjs': pluginModule('vault'),
  'copy.mjs': pluginModule('vault'),
  'other.mjs': pluginModule('other'),
  'mysql.mjs': pluginModule('mysql'),
  'empty.mjs': 'export const answer = 42;',
  'needy.mjs': "import 'left-out';",
  'node_modules/vault-plugin/package.json': { type: 'module', exports: { import: './main.js' } },
  'node_modules/vault-plugin/main.js': pluginModule('vault'),
};

async function projectWith(plugins) {
  return join(await pluginFolder({ ...FILES, 'p.json': vaultProject(plugins) }), 'p.json');
}

test('a package, a path and a bare file name are found from the folder of the project', async () => {
  const file = await projectWith(['vault-plugin', 'other.mjs', './other.mjs']);
  expect(await millrace(['run', file])).toMatchObject({ code: 0, stdout: expect.stringContaining('2 inserted') });
});

test('no connector is loaded that a project does not need', async () => {
  const { connectors } = await loadProject({ connections: { shop: { type: 'mysql', host: 'db' } } });
  expect(Object.keys(connectors)).toEqual(['mysql', 'duckdb']);
});

test.each([
  [['./nowhere.mjs'], /p.json:1: plugins: plugin ".\/nowhere.mjs": there is no module at \S+nowhere.mjs$/],
  [['no-such-plugin'], /plugin "no-such-plugin": no such package is found from \S+; install it there/],
  [['./needy.mjs'], /plugin ".\/needy.mjs": it cannot be loaded: .*left-out/],
  [['./empty.mjs'], /plugin ".\/empty.mjs": it exports no connector/],
  [['./mysql.mjs'], /the type mysql is already taken by a built-in connector/],
  [['./vault.mjs', './copy.mjs'], /plugin ".\/copy.mjs": the type vault is already taken by plugin ".\/vault.mjs"/],
  [[], /connections.vault.type: must be one of: postgres, mysql, .*, mailchimp$/],
])('plugins: %j is refused with the cause', async (plugins, message) => {
  const { code, stderr } = await millrace(['validate', await projectWith(plugins)]);
  expect(stderr.trim()).toMatch(message);
  expect(code).toBe(2);
});

test('generate keeps the plugins and leaves out their secrets, and schema has their types', async () => {
  const file = await projectWith(['./vault.mjs']);
  const { stdout } = await millrace(['generate', file, '--source=vault', '--target=out']);
  expect(stdout).toMatch(/plugins:\s+- .\/vault.mjs[^]*pin: \$\{VAULT_SECRET\}\s+room: cellar/);
  expect(stdout).not.toContain(PIN);
  expect((await millrace(['schema', file])).stdout).toContain('"const": "vault"');
});
