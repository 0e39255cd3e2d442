import { Input, Select, Text, TextInput } from '@mantine/core';
import type { ReactNode } from 'react';
import { useForm } from '../forms/draft';
import { type Path, textIn } from '../forms/paths';
import { suggestionsIn } from '../mappings/column-fields';
import { SqlInput } from '../mappings/sql-input';
import { useCanvas } from './canvas-context';
import { nodeAt } from './model/actions';
import {
  aggregateSql,
  FUNCTIONS,
  isSimpleAggregate,
  outputAt,
  renameColumn,
  setColumnType,
  setExpression,
  splitAggregate,
  valueOf,
} from './model/column-edits';
import { keyOf, type Port } from './model/graph';
import { type Origin, originOf } from './model/lineage';
import { NameInput } from './name-input';
import { NODE_ICONS } from './node-card';

/** Edits one column of a target or a step. It may be one that the table has, and that has no value yet. */
export function ColumnDetails({ path, name }: { path: Path; name: string }): ReactNode {
  const { outline, selection, act, readOnly } = useCanvas();
  const { set } = useForm();
  const output = outputAt(outline, path);
  const { relation, columns, isAggregated } = output;
  const column = columns.find((one) => one.name === name);
  const sql = column ? valueOf(output, column) : '';
  const { called, argument } = splitAggregate(sql);
  const setSql = (to: string | undefined): void => set('', setExpression(outline, path, name, to));
  const rename = (to: string): void =>
    act(() => ({
      draft: renameColumn(outline, path, name, to),
      select: { node: selection?.node ?? path, column: to },
      said: `Renamed to ${to}`,
    }));
  const isNew = !path.startsWith('steps') && !output.facts?.columns?.some((one) => one.name === name);
  const locked = { readOnly, className: readOnly ? 'locked' : undefined };
  return (
    <>
      {column && <NameInput name={name} taken={columns.map((one) => one.name)} onRename={rename} />}
      {column && !column.settings.mask && isSimpleAggregate(sql, relation.quote) && (
        <Select
          {...locked}
          label="Aggregate"
          allowDeselect={false}
          data={[{ value: 'none', label: isAggregated && !called ? 'None: a group' : 'None' }, ...FUNCTIONS]}
          value={called ?? 'none'}
          onChange={(to) => setSql(aggregateSql(to === 'none' ? undefined : (to ?? undefined), argument))}
        />
      )}
      {column && isNew && (
        <TextInput
          {...locked}
          label="Type"
          placeholder="The value's"
          value={textIn(column.settings, 'type') ?? ''}
          onChange={(event) => set('', setColumnType(outline, path, name, event.target.value || undefined))}
        />
      )}
      <SqlInput
        key={name}
        label="Value"
        placeholder="Drag a column here, or write SQL"
        wide
        value={sql}
        suggest={() => suggestionsIn(relation)}
        onChange={setSql}
      />
    </>
  );
}

/** Lists where a column's value comes from, or for a source's column where it goes. */
export function Lineage({ port }: { port: Port }): ReactNode {
  const { graph } = useCanvas();
  const { from } = originOf(graph, port);
  const isSource = from.length === 0 && nodeAt(graph, port)?.kind === 'source';
  const users = graph.links.filter((link) => link.kind !== 'suggested' && keyOf(link.from) === keyOf(port));
  const origins = isSource ? users.map(({ to }) => ({ port: to, from: [] })) : from;
  const title = isSource ? 'Used by' : 'Comes from';
  return (
    <div className="wide" role="group" aria-label={title}>
      <Input.Label labelElement="div">{title}</Input.Label>
      {origins.length > 0 ? (
        <Origins origins={origins} />
      ) : (
        <Text c="dimmed" size="xs">
          {isSource ? 'Nothing yet' : 'No column'}
        </Text>
      )}
    </div>
  );
}

function Origins({ origins }: { origins: Origin[] }): ReactNode {
  const { outline, graph, select, focus } = useCanvas();
  const goTo = (port: Port): void => {
    select(port);
    focus(port);
  };
  return (
    <ul className="canvas-lineage">
      {origins.map(({ port, from }) => {
        const node = nodeAt(graph, port);
        if (!node) return null;
        const Icon = NODE_ICONS[node.kind];
        const sql = node.sqlPath && textIn(outline.draft, node.sqlPath);
        const note = sql ?? node.rows.find(({ name }) => name === port.column)?.note;
        const isTable = ['source', 'step', 'target'].includes(node.kind);
        return (
          <li key={keyOf(port)} data-kind={node.kind}>
            <button type="button" onClick={() => goTo(port)}>
              <Icon size={14} />
              <span>
                {isTable || port.column === undefined ? node.title : ''}
                {isTable && ' › '}
                <b>{port.column}</b>
              </span>
              <small className="mono">{note}</small>
            </button>
            {from.length > 0 && <Origins origins={from} />}
          </li>
        );
      })}
    </ul>
  );
}
