import type { VNode } from 'preact';
import type { Span as Stretch } from '../../../lib/model/timeline.ts';
import { formatDuration, formatTime } from '../parts/format.ts';
import { Card, Table } from '../parts/index.tsx';
import { StageBadge } from '../parts/state.tsx';
import type { Life } from './lanes.ts';

const MOST_STAGES = 12;

function lengthOf({ from, to }: Stretch, now: number): string {
  return to === null ? `${formatDuration(Math.max(now - from, 0))} so far` : formatDuration(to - from);
}

export function storyOf({ spans }: Life, now: number): string {
  return spans
    .slice(-MOST_STAGES)
    .map((span) => `${span.stage} ${lengthOf(span, now)}`)
    .join(', ');
}

export function Story({ life, now }: { life: Life; now: number }): VNode {
  return (
    <Card
      title={life.id}
      actions={
        <small>
          build {life.build} on {life.host}
        </small>
      }
    >
      <Table columns={['Stage', 'From', 'For']}>
        {life.spans.slice(-MOST_STAGES).map((span) => (
          <tr key={`${span.from} ${span.stage}`}>
            <td>
              <StageBadge stage={span.stage} />
              {span.reason && <p class="et-failure">{span.reason}</p>}
            </td>
            <td>{formatTime(span.from)}</td>
            <td>{lengthOf(span, now)}</td>
          </tr>
        ))}
      </Table>
    </Card>
  );
}
