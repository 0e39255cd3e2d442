/** What the console has in place of each `millrace state` command, given the command's first argument. */
const STATE_ACTIONS: Record<string, (name: string) => string> = {
  reset: (name) => `Reset on the Next run tab of ${name}`,
  set: (name) => `Set on the Next run tab of ${name}`,
};

/**
 * Rewords the advice in a message of the server, which is written for the command line, to point at the console. Advice
 * for which the console has no control stays as it is.
 */
export function forConsole(message: string): string {
  return message
    .replace(/^the body: /, '')
    .replace(
      /"millrace state (\w+) FILE (?:-- )?('[^']*'|[^\s"]+)([^"]*)"/g,
      (command, action: string, word: string, rest: string) => {
        const name = word.replace(/^'|'$/g, '');
        const control = name.startsWith('millrace_') ? undefined : STATE_ACTIONS[action]?.(`"${name}"`);
        return control ? `${control}${rest && ` (to${rest})`}` : command;
      },
    )
    .replace(/(?:run|use) "millrace state reset"/g, 'press Reset on the Next run tab')
    .replaceAll('"millrace state reset"', 'Reset on the Next run tab')
    .replaceAll('"millrace state set"', 'Watermark on the Next run tab')
    .replaceAll('--recreate-target', 'the option "Recreate the target"')
    .replaceAll('--truncate-target', 'the option "Truncate the target first"')
    .replace(/"millrace verify[^"]*--repair"/g, 'Repair on the Verify tab')
    .replace(', with "millrace pause" or in the console', '')
    .replace(/, or send it unchanged but for "locked": false$/, '');
}
