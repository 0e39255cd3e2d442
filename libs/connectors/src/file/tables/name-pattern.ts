import { createContext, Script } from 'node:vm';
import { groupPatternOf, MillraceError } from '#model';

const NAMES_AT_ONCE = 1_000;
const TIME_LIMIT_MS = 2_000;

const MATCH = new Script('names.map((name) => pattern.exec(name))');

export interface NameMatch {
  /** The part of the name before the match. */
  before: string;
  captures: (string | null)[];
}

/** For each name, how the pattern matches its end. */
export function matchEnds(groupPattern: string, names: string[]): (NameMatch | null)[] {
  // The match runs in a VM context, because its timeout is the only way to interrupt a regular
  // expression.
  const context = createContext({ pattern: new RegExp(`(?:${groupPatternOf(groupPattern)})$`) });
  const matches: (RegExpExecArray | null)[] = [];
  for (let at = 0; at < names.length; at += NAMES_AT_ONCE) {
    context.names = names.slice(at, at + NAMES_AT_ONCE);
    try {
      matches.push(...(MATCH.runInContext(context, { timeout: TIME_LIMIT_MS }) as typeof matches));
    } catch {
      const limit = `${TIME_LIMIT_MS / 1000} seconds for ${NAMES_AT_ONCE.toLocaleString('en')} names`;
      throw new MillraceError('invalid_config', `group.pattern takes over ${limit}; avoid a repeat inside a repeat`);
    }
  }
  return matches.map(
    (match) =>
      match && {
        before: match.input.slice(0, match.index),
        captures: match.slice(1).map((text: string | undefined) => text ?? null),
      },
  );
}
