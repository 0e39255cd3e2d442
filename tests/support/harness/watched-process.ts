import { spawn, type SpawnOptionsWithoutStdio } from 'node:child_process';
import { onExit } from './on-exit.js';

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface WatchOptions extends SpawnOptionsWithoutStdio {
  abortSignal?: NodeJS.Signals;
}

export interface WatchedProcess {
  pid: number;
  /** What it has printed so far; `both` is in order of arrival. */
  printed: { stdout: string; stderr: string; both: string };
  exited: Promise<Exit>;
  hasExited(): boolean;
  signal(name: NodeJS.Signals): void;
  abort(): Promise<void>;
}

/** Starts a child whose output is recorded and which does not outlive this process. */
export function watchProcess(command: string, args: string[], options: WatchOptions = {}): WatchedProcess {
  const { abortSignal = 'SIGKILL', ...spawnOptions } = options;
  const child = spawn(command, args, { ...spawnOptions, stdio: ['ignore', 'pipe', 'pipe'] });
  const printed = { stdout: '', stderr: '', both: '' };
  const record = (stream: 'stdout' | 'stderr', text: string): void => {
    printed[stream] += text;
    printed.both += text;
  };
  child.stdout.setEncoding('utf8').on('data', (text: string) => record('stdout', text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => record('stderr', text));
  child.on('error', (error) => record('stderr', error.message));

  const withdraw = onExit(() => child.kill(abortSignal));
  const exited = new Promise<Exit>((resolve) => {
    child.once('close', (code, signal) => {
      withdraw();
      resolve({ code, signal });
    });
  });

  return {
    pid: child.pid ?? NaN,
    printed,
    exited,
    hasExited: () => child.exitCode !== null || child.signalCode !== null,
    signal: (name) => void child.kill(name),
    async abort() {
      child.kill(abortSignal);
      await exited;
    },
  };
}

/** Returns the standard output, or throws with everything the command printed. */
export async function runToSuccess(command: string, args: string[], options?: WatchOptions): Promise<string> {
  const { exited, printed } = watchProcess(command, args, options);
  if ((await exited).code !== 0) throw new Error(`${command} failed:\n${printed.both}`);
  return printed.stdout.trim();
}

export function succeeds(command: string, args: string[], options?: WatchOptions): Promise<boolean> {
  return watchProcess(command, args, options).exited.then(({ code }) => code === 0);
}
