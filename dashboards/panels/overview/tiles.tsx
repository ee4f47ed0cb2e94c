import type { VNode } from 'preact';
import type { ServiceStatus } from '../../../lib/model/api-wire.ts';
import type { Series } from '../../../lib/model/series.ts';
import { STAGES, stageOf } from '../../../lib/model/stage.ts';
import { plural } from '../../../lib/model/units.ts';
import { formatDuration, formatShare } from '../parts/format.ts';
import { Tile } from '../parts/index.tsx';

function instancesNote({ instances, asleep, hold }: ServiceStatus): string {
  const others = STAGES.filter((stage) => stage !== 'ready').flatMap((stage) => {
    const { length } = instances.filter((instance) => stageOf(instance) === stage);
    return length > 0 ? `${length} ${stage}` : [];
  });
  const state = hold ? (hold.kind === 'pinned' ? 'count pinned' : 'scaling paused') : asleep && 'asleep until a lookup';
  return [state, ...others].filter(Boolean).join(', ') || 'ready, of those wanted';
}

export function Tiles({ service, summary }: { service: ServiceStatus; summary?: Series['summary'] }): VNode {
  const ready = service.instances.filter(({ state }) => state === 'ready').length;
  const starts = summary?.starts ? `median of ${plural(summary.starts, 'start')}` : 'no start in this range';
  return (
    <div class="et-tiles">
      <Tile label="Instances" note={instancesNote(service)}>
        {ready} / {service.desired}
      </Tile>
      <Tile label="Unserved" note="of demand in this range">
        {formatShare(summary?.unserved)}
      </Tile>
      <Tile label="Forecast error" note="of demand in this range">
        {formatShare(summary?.forecastError)}
      </Tile>
      <Tile label="Start-up time" note={starts}>
        {formatDuration(summary?.startup)}
      </Tile>
    </div>
  );
}
