import './bars.css';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { StageSpan, Timeline } from '../../../lib/model/timeline.ts';
import { formatDuration, formatTime } from '../parts/format.ts';
import { Card, StageBadge } from '../parts/index.tsx';
import { spanAfter, useArrowKeys } from '../parts/keys.ts';
import { Table } from '../parts/rows.tsx';
import { type Span, tickLabel, timeTicks } from '../parts/span.ts';
import { keyOf, signOf } from './decision-log.tsx';
import { type Life, lanesOf } from './lanes.ts';
import type { Line } from './lines.ts';

const LEAST_PIXELS = 6;

/** Two shares of an element's width, the smaller first. */
type Stretch = [number, number];
type Pointing = Pick<PointerEvent, 'clientX' | 'pointerType' | 'button' | 'buttons'> & { currentTarget: HTMLElement };

interface Drag {
  stretch?: Stretch;
  handlers: Record<'onPointerDown' | 'onPointerMove' | 'onPointerUp' | 'onPointerLeave', (event: Pointing) => void>;
}

/** Marks a stretch of an element with the mouse. A finger scrolls instead. */
function useDrag(onEnd: (stretch: Stretch) => void): Drag {
  const start = useRef<number | undefined>(undefined);
  const [stretch, setStretch] = useState<Stretch>();
  function stretchTo({ clientX, currentTarget }: Pointing): Stretch | undefined {
    if (start.current === undefined || Math.abs(clientX - start.current) < LEAST_PIXELS) return undefined;
    const { left, width } = currentTarget.getBoundingClientRect();
    const share = (x: number): number => Math.min(Math.max((x - left) / width, 0), 1);
    return [share(Math.min(start.current, clientX)), share(Math.max(start.current, clientX))];
  }
  function end(event: Pointing): void {
    const marked = stretchTo(event);
    start.current = undefined;
    setStretch(undefined);
    if (marked) onEnd(marked);
  }
  return {
    stretch,
    handlers: {
      onPointerDown({ clientX, pointerType, button }): void {
        if (pointerType === 'mouse' && button === 0) start.current = clientX;
      },
      onPointerMove: (event) => setStretch(stretchTo(event)),
      onPointerUp: end,
      onPointerLeave: end,
    },
  };
}

const MOST_STAGES = 12;

function lengthOf({ from, to }: StageSpan, now: number): string {
  return to === null ? `${formatDuration(Math.max(now - from, 0))} so far` : formatDuration(to - from);
}

function storyOf({ spans }: Life, now: number): string {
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

const ALL: Span = { from: 0, to: 1 };
const [LABEL_PIXELS, MARK_PIXELS] = [64, 12];

interface BarsProps {
  timeline: Timeline;
  lives: Life[];
  lines: Line[];
  /** Whether to leave out the time before the first instance. */
  fitsData: boolean;
  chosen?: string;
  pointed?: Line;
  onChoose(id: string): void;
  onZoom(span: Span): void;
}

/** Returns where `part` lies within `whole`, as CSS. */
function placeOf(part: { from: number; to: number | null }, whole: Span): { left: string; width: string } {
  const share = (time: number): number => Math.min(Math.max((time - whole.from) / (whole.to - whole.from), 0), 1);
  const [start, end] = [share(part.from), share(part.to ?? whole.to)];
  return { left: `${start * 100}%`, width: `${(end - start) * 100}%` };
}

const barId = ({ id }: Life): string => `et-bar-${id}`;

/** A failure is an instance's last stage. It grows to the left, so that the chart's edge does not hide a new one. */
function stageStyle(span: StageSpan, bar: Span): { left?: string; width: string } {
  const place = placeOf(span, bar);
  return span.stage === 'failed' ? { width: place.width } : place;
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
      class={`et-bar${life.spans.some(({ stage }) => stage === 'failed') ? ' et-bar-failed' : ''}`}
      style={placeOf(shown, view)}
      title={story}
      id={barId(life)}
      aria-label={story}
      aria-pressed={isChosen}
      onClick={onChoose}
    >
      {life.spans.map((span) => (
        <i key={`${span.from} ${span.stage}`} class={`et-fill-${span.stage}`} style={stageStyle(span, shown)} />
      ))}
    </button>
  );
}

export function Bars({ timeline, lives, lines, fitsData, chosen, pointed, onChoose, onZoom }: BarsProps): VNode {
  const { to } = timeline;
  const from = fitsData ? Math.max(timeline.from, (lives[0]?.from ?? 0) - (to - timeline.from) / 60) : timeline.from;
  const view = { from, to: Math.max(Math.min(to, timeline.now), from + 1) };
  const length = view.to - from;
  const axis = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => setWidth(axis.current?.clientWidth ?? 0));
  const drag = useDrag(([start, end]) => onZoom({ from: from + start * length, to: from + end * length }));
  const ticks = timeTicks(view, width).filter((tick) => ((view.to - tick) / length) * width > LABEL_PIXELS);
  const changes = lines.filter((line) => 'kind' in line || line.outcome);
  const hasRoom = changes.length * MARK_PIXELS < width;
  const leftOf = (time: number): { left: string } => ({ left: placeOf({ from: time, to: time }, view).left });
  const arrows = useArrowKeys<HTMLDivElement>();
  /** A zoom keeps the start of the focused bar in its place, so that the bar stays in view. */
  function onKeyDown(event: KeyboardEvent): void {
    const life = lives.find((each) => barId(each) === document.activeElement?.id);
    const span = spanAfter(event, view, Math.max(life?.from ?? from, from), timeline.now);
    if (span) onZoom(span);
    else arrows.onKeyDown(event);
  }
  return (
    <div class="et-timeline">
      <div
        class="et-timeline-plot"
        role="toolbar"
        aria-label="Bars"
        {...drag.handlers}
        {...arrows}
        onKeyDown={onKeyDown}
      >
        <div class="et-timeline-axis" ref={axis}>
          {ticks.map((tick) => (
            <span key={tick} style={leftOf(tick)}>
              {tickLabel(tick, ticks)}
            </span>
          ))}
        </div>
        {lines
          .filter((line) => (hasRoom && changes.includes(line)) || line.time === pointed?.time)
          .map((line) => (
            <span
              key={keyOf(line)}
              class={`et-timeline-mark${line.time === pointed?.time ? ' et-pointed' : ''}`}
              style={leftOf(line.time)}
              data-sign={signOf(line)}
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
      <small class="et-keys">
        The arrows move among the bars, + and − zoom, and Shift with ← or → moves the range.
      </small>
    </div>
  );
}
