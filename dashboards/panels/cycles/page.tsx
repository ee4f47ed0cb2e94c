import './page.css';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { MOST_DECISIONS } from '../../../lib/model/range.ts';
import { STAGES } from '../../../lib/model/status-text.ts';
import type { Timeline } from '../../../lib/model/timeline.ts';
import { formatTime } from '../parts/format.ts';
import { Card, Notice, StageBadge } from '../parts/index.tsx';
import { NoHosts } from '../parts/no-hosts.tsx';
import { FirstFailure, ServiceToolbar } from '../parts/service-page.tsx';
import { rangeOf, type Span } from '../parts/span.ts';
import { useHistory, useRange, useWatchedService } from '../parts/watched.ts';
import { useChoice } from '../shell/choice.ts';
import { Bars, Story } from './bars.tsx';
import { DecisionLog } from './decision-log.tsx';
import { livesOf } from './lanes.ts';
import { type Line, linesOf } from './lines.ts';

const LEAST_CLOSE_UP_MS = 1000;
const ACTION_CLOSE_UP_MS = 5000;

/** Returns a range that covers the line and its outcome, with some room on both sides. */
function closeUp(line: Line): Span {
  const { time } = line;
  const took = 'kind' in line ? ACTION_CLOSE_UP_MS : Math.max(line.outcome?.took ?? 0, LEAST_CLOSE_UP_MS);
  return { from: time - took / 4, to: time + took * 1.5 };
}

function Key(): VNode {
  return (
    <span class="et-inline et-key">
      {STAGES.filter((stage) => stage !== 'unknown').map((stage) => (
        <StageBadge key={stage} stage={stage} />
      ))}
    </span>
  );
}

export function CyclesPage(): VNode {
  const watched = useWatchedService();
  const [decisions, chooseDecisions] = useChoice('decisions', 'changes');
  const showsAll = decisions === 'all';
  const [chosen, setChosen] = useChoice('instance');
  const [pointed, setPointed] = useState<Line>();
  const [range, chooseRange] = useRange();
  const history = useHistory<Timeline>(watched, 'timeline', showsAll ? 'all=true' : '');
  const timeline = history.data;
  const lives = livesOf(timeline?.spans ?? []);
  const lines = timeline ? linesOf(timeline).slice(-MOST_DECISIONS) : [];
  const life = lives.find(({ id }) => id === chosen);
  const zoom = (span: Span): void => chooseRange(rangeOf(span));
  const allSwitch = (
    <label class="et-inline">
      <input type="checkbox" checked={showsAll} onChange={() => chooseDecisions(showsAll ? 'changes' : 'all')} />
      Also without a change
    </label>
  );
  return (
    <>
      <FirstFailure of={[watched.status, history]} />
      {watched.status.data?.outline.hosts === 0 && <NoHosts />}
      <ServiceToolbar watched={watched} shown={timeline} />
      {timeline?.isCut && (
        <Notice>
          This range holds too much to draw, so it is shown from {formatTime(timeline.from)}. To see what came before,
          choose a range that ends there.
        </Notice>
      )}
      {watched.subject && (
        <div class="et-cycles">
          <div>
            <Card title="Instances" actions={<Key />}>
              {timeline && lives.length === 0 && <p class="et-muted">None ran in this range. Choose a longer one.</p>}
              {timeline && lives.length > 0 && (
                <>
                  <Bars
                    {...{ timeline, lives, lines, chosen, pointed }}
                    fitsData={!range}
                    onChoose={setChosen}
                    onZoom={zoom}
                  />
                  <small class="et-hint">
                    Choose a bar for its times, or a line’s time to zoom in on it. Booting includes probing, pausing and
                    resuming. A bar keeps its last stage while its host is unreachable or the orchestrator is down.
                  </small>
                </>
              )}
            </Card>
            {timeline && life && <Story life={life} now={timeline.now} />}
          </div>
          <Card title="Decisions" actions={allSwitch}>
            {timeline && <DecisionLog lines={lines} onShow={(it) => zoom(closeUp(it))} onPoint={setPointed} />}
            {lines.length === MOST_DECISIONS && (
              <small class="et-hint">These are the newest {MOST_DECISIONS}. Zoom in for earlier ones.</small>
            )}
          </Card>
        </div>
      )}
    </>
  );
}
