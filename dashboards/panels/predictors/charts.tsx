import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type uPlot from 'uplot';
import type { BoardView } from '../../../lib/model/comparison.ts';
import { Card } from '../parts/index.tsx';
import { TimeChart } from '../parts/time-chart.tsx';

const MOST_CHARTS = 12;
const CLOSE_UP = 60;
type Points = BoardView['chart']['latest'];

// An area against a line, so that they differ by more than colour.
const SERIES: uPlot.Series[] = [
  { label: 'Demand', stroke: '#0072b2', fill: '#0072b226', width: 1 },
  { label: 'Forecast', stroke: '#b34700', width: 2, dash: [6, 3] },
];

function Chart({ name, points, column }: { name: string; points: Points; column: number }): VNode {
  const data = useMemo(() => [0, 1, column].map((at) => points.map((point) => point[at] ?? null)), [points, column]);
  return (
    <section>
      <h3>{name}</h3>
      <TimeChart
        series={SERIES}
        data={data as uPlot.AlignedData}
        height={180}
        label={`Demand, and ${name}’s forecast`}
      />
    </section>
  );
}

/** The spans on offer, shortest first; one that would show no more than the one before it is left out. */
function spansOf({ latest, whole, stride }: BoardView['chart']): Record<string, { label: string; points: Points }> {
  return {
    close: { label: `Last ${CLOSE_UP} intervals`, points: latest.slice(-CLOSE_UP) },
    ...(latest.length > CLOSE_UP && { latest: { label: `Last ${latest.length} intervals`, points: latest } }),
    ...(stride > 1 && { whole: { label: `All that was scored, in means of ${stride}`, points: whole } }),
  };
}

/** One chart each, in an order that stays when ranks change. */
export function Charts({ board: { chart, ranking, replay } }: { board: BoardView }): VNode {
  const [chosen, choose] = useState<string>();
  const spans = useMemo(() => spansOf(chart), [chart]);
  const names = Object.keys(spans);
  const span = names.find((name) => name === chosen) ?? names.at(replay ? -1 : 0) ?? '';
  const points = spans[span]?.points ?? [];
  const best = ranking.slice(0, MOST_CHARTS).map(({ predictor }) => predictor);
  const picker = names.length > 1 && (
    <select aria-label="Time range" value={span} onChange={(event) => choose(event.currentTarget.value)}>
      {Object.entries(spans).map(([name, { label }]) => (
        <option key={name} value={name}>
          {label}
        </option>
      ))}
    </select>
  );
  return (
    <Card title="Demand against each forecast" actions={picker}>
      <div class="et-forecasts">
        {best.toSorted().map((name) => (
          <Chart key={name} name={name} points={points} column={chart.predictors.indexOf(name) + 2} />
        ))}
      </div>
      {ranking.length > best.length && <small>Only the best {MOST_CHARTS} are drawn.</small>}
    </Card>
  );
}
