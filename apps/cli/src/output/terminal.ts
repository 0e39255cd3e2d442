import { styleText } from 'node:util';

type Style = Parameters<typeof styleText>[0];

/** Replaces control characters, because names and values come from users' data and must not control the terminal. */
export function plain(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, '\uFFFD');
}

export function styled(style: Style, text: string, stream: NodeJS.WriteStream = process.stderr): string {
  return stream.isTTY && stream.hasColors() ? styleText(style, text) : text;
}

export function printError(message: string): void {
  console.error(`${styled('red', 'error:')} ${plain(message).replaceAll('\n', '\n       ')}`);
}

export function printWarning(message: string): void {
  console.error(`${styled('yellow', 'warning:')} ${plain(message)}`);
}

export function printSuccess(message: string): void {
  console.log(`${styled('green', '✓', process.stdout)} ${plain(message)}`);
}

export function count(amount: number, noun?: string): string {
  // This avoids toLocaleString, whose first call takes longer than planning a small run.
  const digits = String(amount).replace(/\B(?=(\d{3})+$)/g, ',');
  return noun === undefined ? digits : `${digits} ${noun}${amount === 1 ? '' : 's'}`;
}
