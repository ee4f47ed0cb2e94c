import { EVERY_POLICY_NAME, POLICY_NAMES, type PolicyName } from '../../evaluation/backtest/result.ts';
import type { BacktestRequest } from '../../evaluation/backtest/run.ts';
import type { Trace } from '../../evaluation/backtest/trace.ts';
import { DEFAULT_SEASONAL } from '../../lib/forecast/sarima-order.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { toNumber } from '../../lib/model/fields.ts';
import { DEFAULT_INTERVAL } from '../../lib/model/interval.ts';
import { capacityPerInterval, isCpu, millicoresIn, plural } from '../../lib/model/units.ts';
import { quote } from '../../lib/model/validate.ts';
import type { JsonFlag } from '../support/output.ts';
import { MODELS, type PredictorFlags, predictorOf } from '../support/predictor-options.ts';
import type { TraceFlags } from '../support/trace-options.ts';

export interface BacktestFlags extends TraceFlags, PredictorFlags, JsonFlag {
  capacity: string;
  policy?: string[];
  sweep?: boolean;
  plan?: string;
  report?: string;
  startup: number;
  warm: number;
  max?: number;
  train: number;
  goal: number;
  factor: number;
  target: number;
  count?: number;
}

// A sweep keeps a four-byte count for each row and setting, so this many take a gigabyte.
const MOST_COUNTS = 250_000_000;
const MOST_SETTINGS = 65;
const LONGEST_SEASON = 20_160;

export function policiesOf({ policy = [], command }: BacktestFlags): PolicyName[] {
  const given = policy.flatMap((list) => list.split(',')).filter(Boolean);
  const names = given.map((text) => {
    const name = EVERY_POLICY_NAME.find((known) => known === text.trim().toLowerCase());
    if (name) return name;
    throw new EdgetideError('invalid', `There is no policy ${quote(text)}.`, `Use any of ${POLICY_NAMES.join(', ')}.`);
  });
  const policies = new Set<PolicyName>(names.length > 0 ? names : POLICY_NAMES);
  return [...(command === undefined ? policies : policies.add('command'))];
}

export function capacityOf({ capacity }: BacktestFlags, interval: number): number {
  if (isCpu(capacity.trim())) {
    const remedy = `For a trace of millicores, give ${millicoresIn(capacity.trim())}, and keep the trace’s own interval.`;
    const problem = `--capacity cannot be ${quote(capacity)}, since rows are added up as counts.`;
    throw new EdgetideError('invalid', problem, remedy);
  }
  const count = toNumber(capacity);
  const perInterval = capacityPerInterval(Number.isNaN(count) ? capacity.trim() : count, interval);
  if (perInterval > 0 && Number.isFinite(perInterval)) return perInterval;
  const remedy = 'Give what one instance serves in one row of the trace, or a rate such as 200/s.';
  throw new EdgetideError('invalid', `--capacity cannot be ${quote(capacity)}.`, remedy);
}

/** Returns a season of one day if SARIMA can hold it at the trace's step, and otherwise the paper's season. */
function seasonalFor({ interval }: Trace): string {
  const day = 86_400 / Number(interval);
  return Number.isInteger(day) && day >= 2 && day <= LONGEST_SEASON ? `0,1,0,${day}` : DEFAULT_SEASONAL;
}

export async function requestOf(trace: Trace, flags: BacktestFlags): Promise<BacktestRequest> {
  const policies = policiesOf(flags);
  // A report draws the sweep's curves.
  const sweep = flags.sweep === true || flags.report !== undefined;
  if (sweep && trace.rows.length * policies.length * MOST_SETTINGS > MOST_COUNTS) {
    const problem = `A sweep of ${policies.length} policies over ${trace.rows.length} rows would need over a gigabyte.`;
    throw new EdgetideError('invalid', problem, 'Name fewer with --policy, or sum the rows with --interval.');
  }
  const predictors: BacktestRequest['settings']['predictors'] = {};
  for (const model of MODELS) {
    if (policies.includes(model)) predictors[model] = await predictorOf(model, flags, seasonalFor(trace));
  }
  const { startup, warm, max = Infinity, factor, count } = flags;
  const interval = trace.interval ?? DEFAULT_INTERVAL;
  const firstScored = Math.floor((trace.rows.length * flags.train) / 100);
  const share = (percent: number): number => Number((percent / 100).toPrecision(12));
  return {
    trace,
    policies,
    sweep,
    settings: { predictors, goal: share(flags.goal), factor, target: share(flags.target), count },
    conditions: { capacity: capacityOf(flags, interval), interval, startup, warm, max, firstScored },
  };
}

/** Returns the sentences that state what the backtest assumes. */
export function assumptionsOf({ trace, conditions }: BacktestRequest): string[] {
  const { capacity, interval, startup, warm, max, firstScored } = conditions;
  const step =
    trace.interval === undefined ? `taken to be ${interval} s each (set that with --interval)` : `of ${interval} s`;
  const start = startup > 0 ? `is ready ${startup} s after it is ordered` : 'is ready as soon as it is ordered';
  return [
    `${plural(trace.rows.length, 'row')} ${step}${firstScored > 0 ? `; the first ${firstScored} only train the policies` : ''}.`,
    `An instance serves ${Number(capacity.toPrecision(6))} a row, and ${start}. Demand above that is lost.`,
    warm > 0 && `${warm} more are kept warm${startup > 0 ? '' : ', which gains nothing without --startup'}.`,
    max < Infinity && `There are never more than ${max}.`,
  ].filter((note) => note !== false);
}
