import { EdgetideError } from '../../../lib/model/errors.ts';
import { type DemandRun, endOf } from '../../../lib/model/resample.ts';
import { plural } from '../../../lib/model/units.ts';
import { type Source, timeText } from './source.ts';

/** Where 5 requests are due, none comes by chance less than once in 100 times. */
const TELLING_REQUESTS = 5;
const SUSPECT_SECONDS = 300;

/**
 * A log does not say when it was opened or cut. An end interval is taken as partial if the traffic beside it would
 * have put several lines into its silent part, so a log that was rotated on the hour keeps both ends.
 */
export function trimPartialEnds({ path, notes }: Source, run: DemandRun, first: number, last: number): DemandRun {
  const { start, interval, demand } = run;
  const step = interval * 1000;
  const isPartial = (silentMs: number, beside: number | null | undefined): boolean =>
    ((beside ?? demand[0] ?? 0) * silentMs) / step >= TELLING_REQUESTS;
  // A log's times are cut to the second.
  const [head, tail] = [
    isPartial(first - start - (first % 1000), demand[1]),
    isPartial(endOf(run) - last - 1000, demand.at(-2)),
  ];
  const whole = demand.slice(head ? 1 : 0, tail ? -1 : undefined);
  if (whole.length === 0) {
    const problem = `${path} runs from ${timeText(first)} to ${timeText(last)}, and covers no whole interval of ${interval} s.`;
    throw new EdgetideError('invalid', problem, 'Use a shorter --interval, or a longer log.');
  }
  if (head) notes.push(`The first interval is left out, since the log starts within it, at ${timeText(first)}.`);
  if (tail) notes.push(`The last interval is left out, since the log ends within it, at ${timeText(last)}.`);
  return { start: head ? start + step : start, interval, demand: whole };
}

/** An interval without lines had no requests, unless the server was down or a file is missing: only its owner knows. */
export function markSilences({ options, notes }: Source, run: DemandRun): DemandRun {
  const { start, interval } = run;
  const demand = [...run.demand];
  let [zeros, longest] = [0, { from: 0, rows: 0 }];
  for (let from = demand.indexOf(0); from >= 0; ) {
    let to = from;
    while (demand[to] === 0) to++;
    const rows = to - from;
    if (rows * interval > (options.maxSilence ?? Infinity)) demand.fill(null, from, to);
    else zeros += rows;
    if (rows > longest.rows) longest = { from, rows };
    from = demand.indexOf(0, to);
  }
  if (zeros > 0) notes.push(`No lines, and so zero demand: ${plural(zeros, 'interval')}.`);
  if (options.maxSilence === undefined && longest.rows * interval >= SUSPECT_SECONDS) {
    notes.push(
      `The log is silent for ${longest.rows * interval} s from ${timeText(start + longest.from * interval * 1000)}. ` +
        'If that is an outage or a missing file, make it a gap with --max-silence SECONDS.',
    );
  }
  return { start, interval, demand };
}
