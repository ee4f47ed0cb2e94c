import { plural } from '../../../lib/model/units.ts';
import { formatDuration, formatNumber } from '../../charts/format.ts';
import { type Label, type Labels, namesIn, type Quantities } from './result.ts';
import type { Failure, Stats, Summary } from './summary.ts';

export const QUANTITIES: Quantities = {
  build: { title: 'Build' },
  swap: { title: 'Swap' },
  phase: { title: 'Phase' },
  timing: { title: 'Timing' },
  size: { title: 'Content', unit: 'MB' },
  image: { title: 'Image' },
  link: { title: 'Repository link', unit: 'Mbit/s' },
  predictor: { title: 'Predictor' },
  clients: { title: 'Clients' },
  instances: { title: 'Instances' },
  rate: { title: 'Offered rate', unit: 'requests/s' },
  message: { title: 'Message', unit: 'bytes' },
  batch: { title: 'Batch' },
  second: { title: 'Time', unit: 's' },
  host: { title: 'Host' },
  address: { title: 'Address' },

  allocation: { title: 'Allocation time', unit: 's' },
  pull: { title: 'Pull', unit: 's' },
  boot: { title: 'Boot', unit: 's' },
  probe: { title: 'Until it answers', unit: 's' },
  removal: { title: 'Removal time', unit: 's' },
  allocationCpuPeak: { title: 'Host CPU peak in allocation', unit: '%' },
  removalCpuPeak: { title: 'Host CPU peak in removal', unit: '%' },

  lag: { title: 'Lateness of the client', unit: 'ms' },
  lookup: { title: 'Lookup time', unit: 'ms' },
  response: { title: 'Response time', unit: 'ms' },
  download: { title: 'Download time', unit: 'ms' },
  total: { title: 'Total delivery time', unit: 'ms' },
  totalP95: { title: 'Total delivery time, 95th percentile', unit: 'ms' },
  throughput: { title: 'Throughput per client', unit: 'MB/s' },
  bytes: { title: 'Received', unit: 'bytes' },
  errors: { title: 'Failed requests', unit: '%' },
  delivered: { title: 'Delivered rate', unit: 'requests/s' },
  deliveredShare: { title: 'Delivered over offered rate' },

  demand: { title: 'Clients in the batch' },
  forecast: { title: 'Forecast' },
  wanted: { title: 'Instances wanted' },
  ready: { title: 'Instances ready for the batch' },
  firstEdge: { title: 'From the order to the first edge instance', unit: 's' },
  shortRounds: { title: 'Batches with too few instances' },
  shifted: { title: 'Clients on the new build', unit: '%' },
  swapTime: { title: 'From the swap until the old instances are gone', unit: 's' },
  surplus: { title: 'Instances beyond need, summed over batches' },

  hostCpu: { title: 'Host CPU', unit: '%' },
  hostCpuPeak: { title: 'Host CPU peak', unit: '%' },
  serviceCpu: { title: 'Service CPU', unit: '% of a core' },
  serviceCpuPeak: { title: 'Service CPU peak', unit: '% of a core' },
  hostMemory: { title: 'Host memory in use', unit: 'MB' },
  memoryAdded: { title: 'Host memory taken', unit: 'MB' },
  serviceMemory: { title: 'Instances’ own memory', unit: 'MB' },
};

export function titleOf(name: string, quantities: Quantities): string {
  return quantities[name]?.title ?? name;
}

export function withUnit(text: string, unit: string | undefined): string {
  return unit ? `${text} (${unit})` : text;
}

/** Returns a heading such as "Content size (MB)" or "Response time + Download time (ms)". */
export function headingOf(names: readonly string[], quantities: Quantities): string {
  const units = new Set(names.flatMap((name) => quantities[name]?.unit ?? []));
  return withUnit(names.map((name) => titleOf(name, quantities)).join(' + '), [...units].join(', '));
}

/** Returns labels in full, as in "Build: nginx, Content size: 5 MB". */
export function labelsText(labels: Labels, quantities: Quantities): string {
  return namesIn([labels], quantities)
    .map((name) => `${titleOf(name, quantities)}: ${valueText(labels[name] ?? '', quantities[name]?.unit)}`)
    .join(', ');
}

/** Returns labels in short, as in "nginx, 5 MB". A number with no unit keeps its title, or it would say nothing. */
export function shortLabelsText(labels: Labels, quantities: Quantities): string {
  const parts = Object.entries(labels).map(([name, value]) => {
    const unit = quantities[name]?.unit;
    return typeof value === 'number' && !unit ? `${titleOf(name, quantities)}: ${value}` : valueText(value, unit);
  });
  return parts.join(', ');
}

function valueText(value: Label, unit: string | undefined): string {
  return unit && typeof value === 'number' ? `${value} ${unit}` : String(value);
}

/** Returns the mean, plus or minus half of its confidence interval. */
export function meanText({ mean, ci95 }: Stats): string {
  return ci95 ? `${formatNumber(mean)} ±${formatNumber(Number((ci95[1] - mean).toPrecision(2)))}` : formatNumber(mean);
}

export function runsText({ runs, began, ended }: Summary): string {
  const failed = runs.failed > 0 ? `, ${runs.failed} failed` : '';
  return `${runs.done} of ${plural(runs.planned, 'run')} done${failed}, in ${formatDuration((ended - began) / 1000)}`;
}

export function failureText({ number, repetition, condition, error }: Failure, quantities: Quantities): string {
  const which = [labelsText(condition, quantities), repetition === 0 ? 'warm-up' : `repetition ${repetition}`];
  return `Run ${number} (${which.filter(Boolean).join('; ')}): ${error}`;
}

/** Returns a run's condition for a progress line, such as "nginx, 5 MB, pulled" or "flask, 1 MB, 30 clients". */
export function conditionText(condition: Labels): string {
  const parts = Object.entries(condition).map(([name, value]) => {
    if (name === 'batch') return `batch ${value}`;
    return valueText(value, QUANTITIES[name]?.unit ?? (value === 1 ? name.replace(/s$/, '') : name));
  });
  return parts.join(', ');
}

export function timeLeftText(seconds: number): string {
  return `${formatDuration(seconds)} left`;
}
