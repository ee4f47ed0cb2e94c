import { scaleLinear, scaleSymlog } from 'd3-scale';
import { LATE_MS } from '../../../evaluation/backtest/requests/figures.ts';
import type { Requests } from '../../../evaluation/backtest/requests/simulation.ts';
import { type Axis, axisOf, roundValues } from '../../../evaluation/charts/axis.ts';
import { formatNumber, formatShare } from '../../../evaluation/charts/format.ts';
import { type Attributes, type Content, html } from '../../../evaluation/charts/markup.ts';
import { aside, page, table } from '../../../evaluation/charts/page.ts';
import * as draw from '../../../evaluation/charts/plot.ts';
import { seriesStyle } from '../../../evaluation/charts/series-style.ts';
import type { Range } from '../../../lib/model/range.ts';
import { instanceMsIn, type Lane, scoreOf } from './score.ts';

const COLUMNS = 480;
const HEIGHT = 170;
const HEADINGS = ['', 'Late or failed', '99th percentile of waits, s', 'Instance time, s', 'Starts'];

/** `from` and `to` count from the trace's start. */
type Column = Range & draw.Extent & { requests: number[] };

interface Line {
  name: string;
  style: Attributes;
  levelOf(column: Column): number;
}

function columnsOf(times: Float64Array, lengthMs: number): Column[] {
  const count = Math.min(COLUMNS, Math.ceil(lengthMs / 1000));
  const byColumn = Map.groupBy(times.keys(), (index) => Math.floor((count * Number(times[index])) / lengthMs));
  return Array.from({ length: count }, (_, at) => {
    const [left, right] = [at / count, (at + 1) / count];
    return { left, right, from: left * lengthMs, to: right * lengthMs, requests: byColumn.get(at) ?? [] };
  });
}

function linearAxis(top: number): Axis {
  const scale = scaleLinear([0, top], [0, 1]);
  return axisOf(scale, roundValues(scale));
}

/** Shows both a wait of under a second and one of minutes. */
function waitAxis(top: number): Axis {
  const ticks = [0, 1, 3, 10, 30, 100, 300].filter((tick) => tick <= top);
  return axisOf(scaleSymlog([0, top], [0, 1]), ticks);
}

function panel(title: string, columns: Column[], lines: Line[], axisTo = linearAxis): Content {
  const y = axisTo(1.05 * Math.max(1, ...lines.flatMap(({ levelOf }) => columns.map(levelOf))));
  const plot = draw.plot(title, HEIGHT, {
    xTicks: linearAxis(Number(columns.at(-1)?.to) / 60_000).ticks,
    yTicks: y.ticks,
    shapes: lines.map(({ levelOf, style }) => draw.steps(columns, (column) => y.scale(levelOf(column)), style)),
  });
  const legend = lines.length > 1 && draw.legend(lines.map(({ name, style }) => [draw.lineSample(style), name]));
  return html`<h2>${title}</h2>${legend}<figure>${plot}</figure>`;
}

/** Returns an HTML page of the scores, and of load, instances and waits over time. */
export function racePage({ times, work }: Requests, lanes: Lane[], range: Range): string {
  const columns = columnsOf(times, range.to - range.from);
  const rows = lanes.map((lane) => {
    const { late, p99Ms, instanceMs, starts } = scoreOf(lane, range);
    return [lane.name, formatShare(late), ...[p99Ms / 1000, instanceMs / 1000, starts].map(formatNumber)];
  });
  const ofLanes = (levelOf: (lane: Lane, column: Column) => number): Line[] =>
    lanes.map((lane, index) => ({
      name: lane.name,
      style: { ...seriesStyle(index).line, 'stroke-width': 1.3 },
      levelOf: (column) => levelOf(lane, column),
    }));
  const load: Line = {
    name: 'load',
    style: { stroke: draw.COLOUR.ink },
    levelOf: ({ requests, from, to }) => requests.reduce((all, index) => all + Number(work[index]), 0) / (to - from),
  };
  const instances = ofLanes(
    ({ lifetimes }, { from, to }) =>
      instanceMsIn(lifetimes, { from: range.from + from, to: range.from + to }) / (to - from),
  );
  const waits = ofLanes(
    ({ visits }, { requests }) => Math.max(0, ...requests.map((index) => Number(visits[index]?.waitMs))) / 1000,
  );
  return page(
    'The race',
    '',
    aside(
      `${formatNumber(times.length)} requests. One is late if it waits over ${LATE_MS / 1000} s. Times are in minutes.`,
    ),
    table('scores', HEADINGS, rows),
    panel('Load, as the instances that it keeps busy', columns, [load]),
    panel('Instances', columns, instances),
    panel('The longest wait, in seconds', columns, waits, waitAxis),
  );
}
