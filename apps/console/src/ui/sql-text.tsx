import { StandardSQL } from '@codemirror/lang-sql';
import { classHighlighter, highlightCode } from '@lezer/highlight';
import { type ReactNode, useMemo } from 'react';

export function SqlText({ sql }: { sql: string }): ReactNode {
  const pieces = useMemo(() => {
    const found: ReactNode[] = [];
    highlightCode(
      sql,
      StandardSQL.language.parser.parse(sql),
      classHighlighter,
      (text, classes) =>
        found.push(
          classes ? (
            <span key={found.length} className={classes}>
              {text}
            </span>
          ) : (
            text
          ),
        ),
      () => found.push('\n'),
    );
    return found;
  }, [sql]);
  return <pre className="code mono">{pieces}</pre>;
}
