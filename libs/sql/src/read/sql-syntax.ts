/** Describes a database's strings, quoted names and comments, inside which no character is special. */
export interface SqlSyntax {
  /** Sticky patterns for strings, quoted names and comments. */
  opaque: RegExp[];
  /** Whether block comments can be nested, which a regular expression cannot match. */
  nestedComments: boolean;
  /** Finds what may begin a line comment. */
  lineComment: RegExp;
  /** The characters that begin a quoted name, where they are not `"` and `[`. */
  nameQuotes?: string;
}

export const STANDARD_SYNTAX: SqlSyntax = {
  // The second form is E'…', with backslashes.
  opaque: [
    /'[^']*'?/y,
    /(?<![\w$])e'(?:[^'\\]|\\.|'')*'?/isy,
    /"[^"]*"?/y,
    /--[^\n\r]*/y,
    /(?<![\w$])(\$(?:[a-z_]\w*)?\$).*?\1/isy,
  ],
  nestedComments: true,
  lineComment: /--/,
};

export const MYSQL_SYNTAX: SqlSyntax = {
  // `1--1` is a subtraction, and a block comment that begins with `!` is code.
  opaque: [
    /'(?:[^'\\]|\\.)*'?/sy,
    /"(?:[^"\\]|\\.)*"?/sy,
    /`[^`]*`?/y,
    /(?:#|--(?!\S))[^\n]*/y,
    /\/\*(?!M?!).*?(?:\*\/|$)/sy,
  ],
  nestedComments: false,
  lineComment: /--|#/,
  nameQuotes: '`',
};
