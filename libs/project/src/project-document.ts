import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  type Scalar,
  visit,
  type YAMLError,
} from 'yaml';
import { type ConfigPath, type ConfigProblem, messageOf, MillraceError, showPath } from '#model';
import { readText } from './read-text.js';

const MAX_PROBLEMS_SHOWN = 20;
const VARIABLE = /\$(\$?)\{([A-Za-z_]\w*)\}/g;

/** Escapes each `${NAME}`, so that `replaceVariables` gives the original text back. */
export function escapeVariables(text: string): string {
  return text.replace(/\$\{[A-Za-z_]\w*\}/g, '$$$&');
}

/** A project file as parsed, which still knows its lines. No message quotes a line, since it may hold a password. */
export class ProjectDocument {
  private readonly lines = new LineCounter();
  private readonly document: Document;
  private readonly fromVariables = new Set<Scalar>();

  private constructor(
    private readonly file: string,
    private readonly text: string,
  ) {
    this.document = parseDocument(text, {
      lineCounter: this.lines,
      prettyErrors: false,
      merge: true,
      logLevel: 'error',
    });
    const [error] = [...this.document.errors, ...this.document.warnings];
    if (error) throw this.refusal([this.explainSyntax(error)]);
    if (!isMap(this.document.contents)) throw this.refusal([`${file}: expected "connections" and "mappings"`]);
  }

  static async read(file: string): Promise<ProjectDocument> {
    return new ProjectDocument(file, await readText(file));
  }

  /**
   * Replaces each `${NAME}` in the parsed values, so that a variable's content is never read as YAML. `$${NAME}` is an
   * escape.
   */
  replaceVariables(env: NodeJS.ProcessEnv): void {
    const unset: string[] = [];
    visit(this.document, {
      Scalar: (place, node) => {
        if (place === 'key' || typeof node.value !== 'string') return;
        node.value = node.value.replace(VARIABLE, (whole, escaped: string, name: string) => {
          if (escaped) return whole.slice(1);
          this.fromVariables.add(node);
          if (env[name] === undefined) unset.push(`${this.placeOf(node)}: the environment variable ${name} is not set`);
          return env[name] ?? '';
        });
      },
    });
    if (unset.length > 0) throw this.refusal(unset);
  }

  /** Reads a value as the other type that it could have: `password: 0123` as text, or `port: ${PORT}` as a number. */
  reinterpret(path: ConfigPath): void {
    const { value: node } = this.find(path);
    if (!isScalar(node)) return;
    if (typeof node.value === 'number' || typeof node.value === 'boolean') node.value = node.source ?? node.value;
    else if (this.fromVariables.has(node) && /^(0|[1-9]\d*|true|false)$/.test(String(node.value))) {
      node.value = JSON.parse(String(node.value));
    }
  }

  value(): unknown {
    try {
      return this.document.toJS({ maxAliasCount: 10_000 });
    } catch (error) {
      throw this.refusal([`${this.file}: ${messageOf(error).replace(/: .*/s, '')}`]);
    }
  }

  refuse(problems: ConfigProblem[]): MillraceError {
    return this.refusal(
      problems.map(({ path, message }) => `${this.placeOf(this.find(path).nearest)}: ${showPath(path)}: ${message}`),
    );
  }

  private refusal(lines: string[]): MillraceError {
    const more = lines.length > MAX_PROBLEMS_SHOWN ? [`and ${lines.length - MAX_PROBLEMS_SHOWN} more`] : [];
    return new MillraceError('invalid_config', [...lines.slice(0, MAX_PROBLEMS_SHOWN), ...more].join('\n'));
  }

  /** The node at `path` if there is one, and the last key or item on the way there. */
  private find(path: ConfigPath): { value: unknown; nearest: Node | null } {
    let value: unknown = this.document.contents;
    let nearest = this.document.contents;
    for (const step of path) {
      const pair = isMap(value) ? value.items.find(({ key }) => String(key) === step) : undefined;
      const item: unknown = isSeq(value) ? value.items[Number(step)] : pair?.value;
      const marker = pair?.key ?? item;
      if (isNode(marker)) nearest = marker;
      value = isAlias(item) ? item.resolve(this.document) : item;
    }
    return { value, nearest };
  }

  private placeOf(node: Node | null): string {
    return `${this.file}:${this.lines.linePos(node?.range?.[0] ?? 0).line}`;
  }

  private explainSyntax({ code, message, pos }: YAMLError): string {
    const { line } = this.lines.linePos(pos[0]);
    const causes: Partial<Record<YAMLError['code'], string>> = {
      MULTIPLE_DOCS: 'a project file holds one document',
      BAD_DQ_ESCAPE: 'a backslash in double quotes must be doubled; or use single quotes',
      TAG_RESOLVE_FAILED: 'a value that begins with "!" must be in quotes',
    };
    const unquoted = /[{[].*[^"']\$\{/.test(this.text.split('\n')[line - 1] ?? '');
    const hint = unquoted ? '; inside { } or [ ], put a value with ${NAME} in quotes' : '';
    // What follows a colon in the parser's messages is a piece of the file.
    return `${this.file}:${line}: not valid YAML: ${causes[code] ?? message.replace(/: .*/s, '')}${hint}`;
  }
}
