import { SyncIcon } from '@primer/octicons-react';
import type { ReactNode } from 'react';
import type { Copy, MappingStatus } from '../api/types';
import { isUnfinished } from '../runs/runs-table';
import { StatusBadge, statusOfRun } from '../ui/status';
import { isCuttingOver } from './copy-words';

interface CopyStageProps {
  copy: Pick<Copy, 'cutover' | 'cutOverAt'>;
  status?: MappingStatus;
}

/** Says in one badge how far a copy has come. */
export function CopyStage({ copy, status }: CopyStageProps): ReactNode {
  if (isCuttingOver(copy))
    return (
      <span className="status" data-tone="busy">
        <SyncIcon size={12} className="spins" /> Cutting over
      </span>
    );
  if (copy.cutOverAt !== null) return <StatusBadge status="cut_over" />;
  if (!status) return null;
  const { lastRun, follow } = status;
  if (lastRun && isUnfinished(lastRun)) return <StatusBadge status="loading" />;
  if (follow) return <StatusBadge status={follow.state} />;
  if (!lastRun) return <StatusBadge status="new" />;
  return <StatusBadge status={lastRun.status === 'succeeded' ? 'loaded' : statusOfRun(lastRun)} />;
}
