import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { tempFolder } from '#testing';
import { checkoutPath } from '../support/harness/checkout-path.js';

export const PIN = 'open-sesame';

/** A module whose connector has two rows, and repeats a wrong pin in its error. */
export function pluginModule(type: string): string {
  return `
    import { defineConnector, MillraceError, secret, z } from 'millrace/connector';
    export default defineConnector({
      type: '${type}',
      label: 'The vault',
      settings: z.object({ pin: secret(z.string()), room: z.string().optional() }),
      source: {
        identify: () => 'vault',
        tables({ pin }) {
          if (pin !== '${PIN}') throw new MillraceError('login_refused', 'the pin ' + pin + ' is wrong');
          return { coins: { columns: { id: 'integer' }, key: ['id'], rows: () => [{ id: 1 }, { id: 2 }] } };
        },
      },
    });`;
}

/** A folder with these files, in which the build of this checkout is installed. */
export async function pluginFolder(files: Record<string, string | object>): Promise<string> {
  const folder = await tempFolder();
  await mkdir(join(folder, 'node_modules'));
  await symlink(checkoutPath('.'), join(folder, 'node_modules/millrace'));
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return folder;
}

export function vaultProject(plugins: string[]): object {
  return {
    plugins,
    connections: { out: { type: 'duckdb', path: 'out.duckdb' }, vault: { type: 'vault', pin: PIN, room: 'cellar' } },
    mappings: [{ name: 'coins', source: { connection: 'vault', table: 'coins' }, target: { connection: 'out' } }],
  };
}
