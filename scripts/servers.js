// Keeps the tests' servers running, so that a single test need not start them.
import { runnerImport } from 'vite';

process.env.AWS_EC2_METADATA_DISABLED = 'true';
const { module } = await runnerImport('./tests/support/servers/start-servers.ts');
const { urls, stop } = await module.startServers();
for (const [name, url] of Object.entries(urls)) console.log(`export MILLRACE_TEST_${name.toUpperCase()}_URL='${url}'`);
console.log('# Paste these lines into the terminal that runs the tests. Ctrl-C stops the servers.');

const keepAlive = globalThis.setInterval(() => undefined, 3_600_000);
process.once('SIGINT', () => void stop().finally(() => globalThis.clearInterval(keepAlive)));
