import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { yaml } from '@codemirror/lang-yaml';
import { syntaxHighlighting } from '@codemirror/language';
import { EditorState } from '@codemirror/state';
import { EditorView, keymap, lineNumbers, placeholder } from '@codemirror/view';
import { classHighlighter } from '@lezer/highlight';
import { Input } from '@mantine/core';
import { type ReactNode, useEffect, useEffectEvent, useRef } from 'react';
import { stringify } from 'yaml';
import { messageOf } from '../api/client';
import { STYLE_NONCE } from '../style-nonce';
import { Panel } from '../ui/page';
import { errorAt, useForm } from './draft';
import { schemaAt } from './json-schema';
import { isFields, type Path } from './paths';
import { readYaml } from './read-yaml';

/**
 * Handles typing over a selection. Chromium would copy the replaced text's colour into a style attribute, which the
 * page's policy forbids.
 */
export const typeOverSelection = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { state } = view;
    if (inputType !== 'insertText' || data === null || state.readOnly || state.selection.main.empty) return false;
    view.dispatch(state.replaceSelection(data), { userEvent: 'input.type', scrollIntoView: true });
    return true;
  },
});

interface YamlProps {
  path: Path;
  label: string;
  example?: string;
}

/** Edits any part of a draft as YAML. */
export function YamlField({ path, label, description, example }: YamlProps & { description?: string }): ReactNode {
  const form = useForm();
  return (
    <Input.Wrapper
      className="wide"
      label={label}
      labelElement="div"
      description={description ? `${description}. In YAML` : 'In YAML'}
      error={errorAt(form, path)}
    >
      <YamlText path={path} label={label} example={example} height={56} />
    </Input.Wrapper>
  );
}

export function YamlPanel(): ReactNode {
  return (
    <Panel
      title="YAML"
      about="The same settings as in the other tabs, as a project file has them. Comments are not kept, and ${NAME} is not replaced."
      padded
    >
      <YamlText path="" label="YAML" height={320} />
    </Panel>
  );
}

function YamlText({ path, label, example = '', height }: YamlProps & { height: number }): ReactNode {
  const { get, set, setUnreadable, readOnly, revision, schema } = useForm();
  const parent = useRef<HTMLDivElement>(null);
  /** The cursor position to restore after a save has recreated the editor. */
  const cursor = useRef<number>(undefined);
  const firstText = useEffectEvent(() => stringify(get(path), { lineWidth: 0, aliasDuplicateObjects: false }) ?? '');
  const report = useEffectEvent((message?: string) => setUnreadable((before) => ({ ...before, [path]: message })));
  const read = useEffectEvent((text: string) => {
    try {
      const value = readYaml(text, schemaAt(schema, path));
      if (path === '' && !isFields(value)) throw new Error('the YAML must be keys with values');
      set(path, value ?? undefined);
      report();
    } catch (error) {
      report(messageOf(error).replace(/:?\n[^]*/, ''));
    }
  });

  useEffect(() => {
    const view = new EditorView({
      parent: parent.current ?? undefined,
      doc: firstText(),
      extensions: [
        EditorView.cspNonce.of(STYLE_NONCE),
        EditorView.contentAttributes.of({ 'aria-label': label, tabindex: '0' }),
        EditorView.lineWrapping,
        EditorState.readOnly.of(readOnly),
        EditorView.updateListener.of(({ docChanged, state }) => docChanged && read(state.doc.toString())),
        typeOverSelection,
        lineNumbers(),
        placeholder(example),
        history(),
        keymap.of([...defaultKeymap, ...historyKeymap]),
        yaml(),
        syntaxHighlighting(classHighlighter),
      ],
    });
    if (cursor.current !== undefined) {
      view.dispatch({ selection: { anchor: Math.min(cursor.current, view.state.doc.length) } });
      view.focus();
    }
    return () => {
      cursor.current = view.hasFocus ? view.state.selection.main.head : undefined;
      view.destroy();
      report();
    };
  }, [label, example, readOnly, revision]);

  return <div ref={parent} className="editor mono" style={{ '--editor-height': `${height}px` } as object} />;
}
