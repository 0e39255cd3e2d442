/** Stands for the project file in advice. The command line puts the real path in its place. */
const FILE = 'FILE';

/** A `millrace state` command that can be pasted into a shell, in quotes for a message. */
export function stateCommand(action: 'list' | 'set' | 'reset' | 'rename', ...words: string[]): string {
  const endOfOptions = words.some((word) => word.startsWith('-')) ? ['--'] : [];
  return `"${['millrace state', action, FILE, ...endOfOptions, ...words.map(shellWord)].join(' ')}"`;
}

export function withProjectFile(message: string, file: string): string {
  const command = new RegExp(`("millrace state \\w+ )${FILE}\\b`, 'g');
  return message.replace(command, (_, start: string) => start + shellWord(file));
}

function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
