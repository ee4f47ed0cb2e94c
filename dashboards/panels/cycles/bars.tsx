import './bars.css';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Timeline } from '../../../lib/model/timeline.ts';
import type { Span } from '../parts/span.ts';
import { tickLabel, timeTicks } from '../parts/time-ticks.ts';
import type { Logged } from './decision-log.tsx';
import { useDrag } from './drag.ts';
import { type Life, lanesOf } from './lanes.ts';
import { storyOf } from './story.tsx';

const ALL: Span = { from: 0, to: 1 };
const [LABEL_PIXELS, MARK_PIXELS] = [64, 12];

interface Props {
  timeline: Timeline;
  lives: Life[];
  /** Whether to leave out the time before the first instance. */
  fitsData: boolean;
  chosen?: string;
  pointed?: Logged;
  onChoose(id: string): void;
  onZoom(span: Span): void;
}

/** Where `part` lies within `whole`, as CSS. */
function placeOf(part: { from: number; to: number | null }, whole: Span): { left: string; width: string } {
  const share = (time: number): number => Math.min(Math.max((time - whole.from) / (whole.to - whole.from), 0), 1);
  const [start, end] = [share(part.from), share(part.to ?? whole.to)];
  return { left: `${start * 100}%`, width: `${(end - start) * 100}%` };
}

interface BarProps {
  life: Life;
  view: Span;
  now: number;
  isChosen: boolean;
  onChoose(): void;
}

function Bar({ life, view, now, isChosen, onChoose }: BarProps): VNode {
  const shown = { from: Math.max(life.from, view.from), to: Math.min(life.to, view.to) };
  const story = `${life.id}: ${storyOf(life, now)}`;
  return (
    <button
      type="button"
      class="et-bar"
      style={placeOf(shown, view)}
      title={story}
      aria-label={story}
      aria-pressed={isChosen}
      onClick={onChoose}
    >
      {life.spans.map((span) => (
        <i key={`${span.from} ${span.stage}`} class={`et-fill-${span.stage}`} style={placeOf(span, shown)} />
      ))}
    </button>
  );
}

export function Bars({ timeline, lives, fitsData, chosen, pointed, onChoose, onZoom }: Props): VNode {
  const { to, decisions } = timeline;
  const from = fitsData ? Math.max(timeline.from, (lives[0]?.from ?? 0) - (to - timeline.from) / 60) : timeline.from;
  const view = { from, to: Math.max(Math.min(to, timeline.now), from + 1) };
  const length = view.to - from;
  const axis = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => setWidth(axis.current?.clientWidth ?? 0));
  const drag = useDrag(([start, end]) => onZoom({ from: from + start * length, to: from + end * length }));
  const ticks = timeTicks(view, width).filter((tick) => ((view.to - tick) / length) * width > LABEL_PIXELS);
  const changes = decisions.filter(({ outcome }) => outcome);
  const hasRoom = changes.length * MARK_PIXELS < width;
  const leftOf = (time: number): { left: string } => ({ left: placeOf({ from: time, to: time }, view).left });
  return (
    <div class="et-timeline">
      <div class="et-timeline-plot" {...drag.handlers}>
        <div class="et-timeline-axis" ref={axis}>
          {ticks.map((tick) => (
            <span key={tick} style={leftOf(tick)}>
              {tickLabel(tick, ticks)}
            </span>
          ))}
        </div>
        {decisions
          .filter(({ outcome, time }) => (outcome && hasRoom) || time === pointed?.time)
          .map(({ time, before, after }) => (
            <span
              key={`${time} ${after}`}
              class={`et-timeline-mark${time === pointed?.time ? ' et-pointed' : ''}`}
              style={leftOf(time)}
              data-sign={after > before ? '▲' : after < before ? '▼' : '='}
            />
          ))}
        {lanesOf(lives, length / 300).map(([host, lanes]) => (
          <section key={host} class="et-timeline-host" aria-label={host}>
            <h3 title={host}>{host}</h3>
            {lanes.map((lane) => (
              <div key={lane[0]?.id} class="et-lane">
                {lane.map((life) => (
                  <Bar
                    key={life.id}
                    life={life}
                    view={view}
                    now={timeline.now}
                    isChosen={life.id === chosen}
                    onChoose={() => onChoose(life.id)}
                  />
                ))}
              </div>
            ))}
          </section>
        ))}
        {drag.stretch && (
          <span class="et-timeline-drag" style={placeOf({ from: drag.stretch[0], to: drag.stretch[1] }, ALL)} />
        )}
      </div>
    </div>
  );
}
