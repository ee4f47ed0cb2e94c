import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { inTheme, markersOf, onCanvas, onThemeChange } from './chart-colours.ts';
import { askedOf, pointAt, readingOf } from './chart-keys.ts';
import { formatCount, formatTime, NONE } from './format.ts';
import { type Span, tickLabel, timeTicks } from './span.ts';

interface TimeChartProps {
  /** Colours are written as `var(--et-blue)`. A new array rebuilds the chart, so keep it and `bands` constant. */
  series: uPlot.Series[];
  bands?: uPlot.Band[];
  /** The first column is Unix milliseconds. */
  data: uPlot.AlignedData;
  height?: number;
  /** Writes a value with its unit, for the axis and the legend. Without it, values are counts. */
  format?(value: number | null): string;
  /** The axis reaches at least this value. */
  leastTop?: number;
  /** What a screen reader says of it. No other chart on the page may have the same. */
  label: string;
  /** If given, zooming calls it with the new span, and does not magnify the points at hand. */
  onZoom?(span: Span): void;
}

const AXIS: uPlot.Axis = {
  stroke: onCanvas('var(--et-muted)'),
  grid: { stroke: onCanvas('var(--et-grid)'), width: 1 },
  ticks: { show: false },
};
const TIME_AXIS: uPlot.Axis = {
  ...AXIS,
  size: 28,
  splits: (chart, _axis, from, to) => timeTicks({ from, to }, chart.width),
  values: (_chart, ticks) => ticks.map((tick) => tickLabel(tick, ticks)),
};
const compact = new Intl.NumberFormat(undefined, { notation: 'compact', maximumSignificantDigits: 3 });

/** Away from the pointer, the legend gives a series' newest value. */
function valueAt(chart: uPlot, value: number | null, series: number, index: number | null): number | null {
  if (index !== null) return value;
  return Array.from<number | null | undefined>(chart.data[series] ?? []).findLast((point) => point != null) ?? null;
}

export function TimeChart(props: TimeChartProps): VNode {
  const { series, bands, data, height = 320, format, leastTop = 0, label, onZoom } = props;
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  /** What the reader has chosen, which new data must not undo. */
  const held = useRef<{ span?: Span; time?: number }>({});
  const [reading, setReading] = useState('');
  function draw(): void {
    const chart = plot.current;
    const { span, time } = held.current;
    // A batch works the scales out at once, which the cursor needs.
    chart?.batch(() => {
      chart.setData(data);
      if (span) chart.setScale('x', { min: span.from, max: span.to });
    });
    if (chart && time !== undefined) pointAt(chart, time);
    // uPlot redraws the legend only when the pointer moves.
    if (chart?.cursor.idx == null) chart?.setLegend({});
  }
  function magnify(span?: Span): void {
    held.current.span = span && span.to - span.from < (data[0].at(-1) ?? 0) - (data[0][0] ?? 0) ? span : undefined;
    draw();
  }
  const zoom = useRef<(span: Span) => void>(magnify);
  zoom.current = onZoom ?? magnify;
  function read(time: number | undefined): void {
    held.current.time = time;
    if (plot.current) pointAt(plot.current, time);
    setReading(plot.current && time !== undefined ? readingOf(plot.current) : '');
  }
  function onKeyDown(event: KeyboardEvent): void {
    if (!plot.current) return;
    const { time, span } = askedOf(plot.current, event, onZoom ? Date.now() : (data[0].at(-1) ?? 0));
    if (time !== undefined || event.key === 'Escape') read(time);
    if (span) zoom.current(span);
    if (span || time !== undefined) event.preventDefault();
  }
  useEffect(() => {
    const element = box.current;
    if (!element) return undefined;
    const size = (): { width: number; height: number } => ({ width: element.clientWidth, height });
    function selected(chart: uPlot): void {
      const { left, width } = chart.select;
      if (width === 0) return;
      zoom.current({ from: chart.posToVal(left, 'x'), to: chart.posToVal(left + width, 'x') });
      chart.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    }
    const value: uPlot.Series.Value = (...point) => (format ?? formatCount)(valueAt(...point));
    const time: uPlot.Series = {
      label: 'Time',
      value: (_chart, at, _series, index) => (index === null ? 'newest' : at === null ? NONE : formatTime(at)),
    };
    const markers = markersOf(series);
    const options: uPlot.Options = {
      ...size(),
      ms: 1,
      padding: [12, 32, 0, 0],
      series: [time, ...series.map((line) => ({ value, points: { show: false }, ...inTheme(line) }))],
      bands,
      scales: { y: { range: (_chart, _least, most) => [0, (Math.max(most, leastTop) || 1) * 1.08] } },
      axes: [TIME_AXIS, { ...AXIS, size: 56, values: (_chart, ticks) => ticks.map(format ?? compact.format) }],
      cursor: { y: false, drag: { setScale: false, dist: 6 }, points: { fill: markers.stroke } },
      legend: { markers },
      hooks: { setSelect: [selected] },
    };
    const chart = new uPlot(options, data, element);
    const observer = new ResizeObserver(() => {
      chart.batch(() => chart.setSize(size()));
      if (held.current.time !== undefined) pointAt(chart, held.current.time);
    });
    observer.observe(element);
    const stopFollowing = onThemeChange(() => chart.redraw(false));
    plot.current = chart;
    return (): void => {
      stopFollowing();
      observer.disconnect();
      chart.destroy();
    };
  }, [series, bands, height, format, leastTop]);
  useEffect(draw, [data]);
  return (
    <figure class="et-chart" aria-label={label}>
      <div
        ref={box}
        id={`et-chart-${encodeURIComponent(label)}`}
        role="application"
        aria-label={`Read ${label}`}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: an application takes the keys itself
        tabIndex={0}
        onKeyDown={onKeyDown}
        onBlur={() => read(undefined)}
        onPointerMove={() => {
          held.current.time = undefined;
        }}
        onDblClick={() => magnify()}
      />
      <small class="et-keys">← and → read a point, + and − zoom, and Shift with ← or → moves the range.</small>
      <span class="et-spoken" aria-live="polite">
        {reading}
      </span>
    </figure>
  );
}
