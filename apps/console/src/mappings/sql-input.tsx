import {
  acceptCompletion,
  autocompletion,
  type CompletionContext,
  type CompletionResult,
} from '@codemirror/autocomplete';
import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { StandardSQL } from '@codemirror/lang-sql';
import { syntaxHighlighting } from '@codemirror/language';
import { Annotation, EditorState } from '@codemirror/state';
import { EditorView, keymap, placeholder as showPlaceholder } from '@codemirror/view';
import { classHighlighter } from '@lezer/highlight';
import { Input } from '@mantine/core';
import { type ReactNode, useEffect, useEffectEvent, useRef } from 'react';
import { useForm } from '../forms/draft';
import type { OwnFieldProps } from '../forms/own-fields';
import { typeOverSelection } from '../forms/yaml-field';
import { STYLE_NONCE } from '../style-nonce';
import { sentence } from '../ui/format';
import './sql-input.css';

export interface Suggestion {
  /** The name as SQL. */
  label: string;
  detail?: string;
}

interface SqlInputProps extends Omit<OwnFieldProps, 'onEdit' | 'path'> {
  path?: string;
  value: string;
  error?: string;
  suggest: () => Suggestion[];
  /** Gets undefined for an empty text. */
  onChange: (sql: string | undefined) => void;
}

const FROM_OUTSIDE = Annotation.define<boolean>();
const NAME_SO_FAR = /[\p{L}\p{N}_$."`]*/u;

/** Edits an expression or a condition, and suggests the columns that it may name. */
export function SqlInput(props: SqlInputProps): ReactNode {
  const { path, label, description, placeholder = '', wide, required, bare, value, error } = props;
  const { readOnly } = useForm();
  const parent = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(undefined);
  const firstText = useEffectEvent(() => value);
  const change = useEffectEvent((text: string) => props.onChange(text.trim() === '' ? undefined : text));
  const complete = useEffectEvent((context: CompletionContext): CompletionResult | null => {
    const typed = context.matchBefore(NAME_SO_FAR);
    const isInString = context.state.sliceDoc(0, context.pos).split("'").length % 2 === 0;
    if (!typed || isInString || (!context.explicit && !/^[\p{L}_"`]/u.test(typed.text))) return null;
    return { from: typed.from, options: props.suggest() };
  });

  useEffect(() => {
    const editor = new EditorView({
      parent: parent.current ?? undefined,
      doc: firstText(),
      selection: { anchor: firstText().replaceAll('\r\n', '\n').length },
      extensions: [
        EditorView.cspNonce.of(STYLE_NONCE),
        EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0', 'data-path': path ?? '' }),
        EditorView.lineWrapping,
        EditorState.readOnly.of(readOnly),
        EditorView.updateListener.of(({ docChanged, state, transactions }) => {
          if (docChanged && !transactions.some((one) => one.annotation(FROM_OUTSIDE))) change(state.doc.toString());
        }),
        typeOverSelection,
        showPlaceholder(placeholder),
        history(),
        autocompletion({ override: [(context) => complete(context)], icons: false, interactionDelay: 0 }),
        keymap.of([{ key: 'Tab', run: acceptCompletion }, ...defaultKeymap, ...historyKeymap]),
        StandardSQL.language,
        syntaxHighlighting(classHighlighter),
      ],
    });
    view.current = editor;
    return () => editor.destroy();
  }, [label, path, placeholder, readOnly]);

  useEffect(() => {
    const editor = view.current;
    // While the user types, the draft follows the text and not the other way round.
    if (!editor || editor.hasFocus || editor.state.doc.toString() === value) return;
    const text = editor.state.toText(value);
    const changes = { from: 0, to: editor.state.doc.length, insert: text };
    editor.dispatch({ changes, selection: { anchor: text.length }, annotations: FROM_OUTSIDE.of(true) });
  }, [value]);

  const editor = (
    <div
      ref={parent}
      className="editor mono sql-input"
      data-invalid={error ? true : undefined}
      title={bare ? error : undefined}
    />
  );
  if (bare) return editor;
  return (
    <Input.Wrapper
      className={wide ? 'wide' : undefined}
      {...{ label, description, withAsterisk: required, error: error && sentence(error) }}
      labelElement="div"
      labelProps={{ onClick: () => view.current?.focus() }}
    >
      {editor}
    </Input.Wrapper>
  );
}
