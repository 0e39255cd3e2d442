import { join } from 'node:path';
import { succeeds } from '../harness/watched-process.js';
import { canUnpack, unpackCached } from './debian-package.js';

/** The command, or null on a machine that has neither it nor apt. conda-forge's Prometheus comes without it. */
export async function findPromtool(): Promise<string | null> {
  if (await succeeds('promtool', ['--version'])) return 'promtool';
  if (!(await canUnpack('promtool'))) return null;
  // Newer releases have split it off.
  return join(await unpackCached('promtool', [['promtool', 'prometheus']]), 'usr/bin/promtool');
}
