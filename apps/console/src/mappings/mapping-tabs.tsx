import { lazy, type ReactNode, Suspense, useCallback, useMemo, useState } from 'react';
import { useForm } from '../forms/draft';
import { OwnFields } from '../forms/own-fields';
import { YamlPanel } from '../forms/yaml-field';
import { Panel } from '../ui/page';
import { PageTabs } from '../ui/page-tabs';
import { Loading } from '../ui/states';
import { ColumnEditor } from './column-editor';
import { columnFieldAt } from './column-fields';
import { MappingForm } from './mapping-form';
import { UndoContext, useHistory } from './use-history';
import { OutlineContext, useDraftOutline } from './use-outline';

const Canvas = lazy(async () => ({ default: (await import('../canvas/canvas')).Canvas }));

interface MappingTabsProps {
  /** For a mapping that is not stored yet. */
  naming?: { automatic?: string };
  /** The tabs that follow those of the editor. */
  tabs?: Record<string, ReactNode>;
}

/** The views of a mapping's draft. */
export function MappingTabs({ naming, tabs }: MappingTabsProps): ReactNode {
  const [wantsTables, setWantsTables] = useState(false);
  const wantTables = useCallback(() => setWantsTables(true), []);
  const outline = useDraftOutline(useForm().value, wantsTables);
  const context = useMemo(() => ({ outline, wantTables }), [outline, wantTables]);
  const loading = (
    <Panel>
      <Loading />
    </Panel>
  );
  return (
    <OutlineContext value={context}>
      <UndoContext value={useHistory()}>
        <OwnFields value={columnFieldAt}>
          <div onFocus={({ target }) => columnFieldAt(target.dataset.path ?? '') && wantTables()}>
            <PageTabs
              tabs={{
                Settings: <MappingForm naming={naming} />,
                Canvas: (
                  <Suspense fallback={loading}>
                    <Canvas />
                  </Suspense>
                ),
                Columns: <ColumnEditor />,
                YAML: <YamlPanel />,
                ...tabs,
              }}
            />
          </div>
        </OwnFields>
      </UndoContext>
    </OutlineContext>
  );
}
