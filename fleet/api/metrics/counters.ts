import type { FleetEvent } from '../../../lib/model/events.ts';
import { type Deploy, type ImageSource, startupSchema } from '../../../lib/model/instance.ts';
import { headingOf, labelText, type Metric, metricText, type Reading, seriesLine } from './exposition.ts';

const PHASES = ['pull', 'boot', 'probe'] as const;
const IMAGE_SOURCES = startupSchema.shape.image.options;
// From a process on loopback to a large image over a slow link.
const BUCKETS = [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, Infinity].map((most) => ({
  most,
  label: `le="${most === Infinity ? '+Inf' : most}"`,
}));

interface Histogram {
  /** For each bucket, how many took at most its time. */
  counts: number[];
  sum: number;
  /** Kept from one scrape to the next, since histograms are most of a scrape and seldom change. */
  text?: string;
}

/** What has happened to one service. */
interface Tally {
  demand: number;
  gaps: number;
  failures: number;
  decisions: Record<'down' | 'none' | 'up', number>;
  phases: Record<(typeof PHASES)[number], number>;
  deploys: Record<ImageSource, Histogram>;
}

/** Series begin at zero, or Prometheus would miss their first step. */
function newTally(): Tally {
  const histogram = (): Histogram => ({ counts: BUCKETS.map(() => 0), sum: 0 });
  return {
    demand: 0,
    gaps: 0,
    failures: 0,
    decisions: { down: 0, none: 0, up: 0 },
    phases: { pull: 0, boot: 0, probe: 0 },
    deploys: { local: histogram(), pulled: histogram() },
  };
}

function counter(name: string, help: string, ...labels: string[]): Metric {
  return { name: `${name}_total`, type: 'counter', help, labels };
}

/** Each with the field of a tally that holds it. One that holds several numbers has a second label, for their keys. */
const OF_SERVICES: [Exclude<keyof Tally, 'deploys'>, Metric][] = [
  ['demand', counter('demand', 'Demand, added up over complete intervals.', 'service')],
  ['gaps', counter('gaps', 'Intervals without a count, once for each site.', 'service')],
  [
    'decisions',
    counter('decisions', 'Decisions, by what they did to the count: up, down or none.', 'service', 'change'),
  ],
  ['failures', counter('instance_failures', 'Instances that failed.', 'service')],
  [
    'phases',
    counter('deploy_phase_seconds', 'Time that starts spent in each phase: pull, boot or probe.', 'service', 'phase'),
  ],
];
const FAULTS = counter('faults', 'Faults of the orchestrator itself, such as a full disk.');
const DEPLOYS: Metric = {
  name: 'deploy_duration_seconds',
  type: 'histogram',
  help: 'Time that an agent took to make an instance ready, with the image local or pulled.',
  labels: ['service', 'image'],
};

export const COUNTERS: readonly Metric[] = [...OF_SERVICES.map(([, metric]) => metric), FAULTS, DEPLOYS];

function readingsOf(service: string, counted: number | Record<string, number>): Reading[] {
  if (typeof counted === 'number') return [[[service], counted]];
  return Object.entries(counted).map(([key, value]) => [[service, key], value]);
}

function histogramText({ name }: Metric, labels: string, { counts, sum }: Histogram): string {
  const buckets = BUCKETS.map(({ label }, at) => seriesLine(`${name}_bucket`, `${label},${labels}`, counts[at] ?? 0));
  buckets.push(seriesLine(`${name}_sum`, labels, sum), seriesLine(`${name}_count`, labels, counts.at(-1) ?? 0));
  return buckets.join('');
}

/** What has happened to each service since this process began. */
export class Counters {
  readonly #tallies = new Map<string, Tally>();
  #faults = 0;

  constructor(services: Iterable<string>) {
    for (const service of services) this.#tallies.set(service, newTally());
  }

  observe(event: FleetEvent): void {
    if (event.type === 'fault') this.#faults++;
    if (!('service' in event)) return;
    const tally = this.#tallies.get(event.service);
    if (event.type === 'service' && event.change === 'applied') this.#tallies.set(event.service, tally ?? newTally());
    // A deleted service's instances go on reporting while they drain, which must not bring its series back.
    if (!tally) return;
    if (event.type === 'service' && event.change === 'deleted') this.#tallies.delete(event.service);
    if (event.type === 'sample') tally.demand += event.demand;
    if (event.type === 'gap') tally.gaps++;
    if (event.type === 'instance' && event.instance.state === 'failed') tally.failures++;
    if (event.type !== 'decision') return;
    if (event.after === event.before) tally.decisions.none++;
    else tally.decisions[event.after > event.before ? 'up' : 'down']++;
  }

  deployed(deploy: Deploy): void {
    const tally = this.#tallies.get(deploy.service);
    if (!tally) return;
    // A counter must not fall, and these figures come from another machine.
    const seconds = (phase: (typeof PHASES)[number]): number => Math.max(0, deploy[phase]) / 1000;
    for (const phase of PHASES) tally.phases[phase] += seconds(phase);
    const took = seconds('pull') + seconds('boot') + seconds('probe');
    const { counts, sum } = tally.deploys[deploy.image];
    const added = BUCKETS.map(({ most }, at) => (counts[at] ?? 0) + Number(took <= most));
    tally.deploys[deploy.image] = { counts: added, sum: sum + took };
  }

  /** The text of each metric. */
  texts(): string[] {
    const tallies = [...this.#tallies];
    const ofServices = OF_SERVICES.map(([field, metric]) => {
      const readings = tallies.flatMap(([service, tally]) => readingsOf(service, tally[field]));
      return metricText(metric, readings);
    });
    const histograms = tallies.flatMap(([service, { deploys }]) =>
      IMAGE_SOURCES.map((image) => {
        const histogram = deploys[image];
        histogram.text ??= histogramText(DEPLOYS, labelText(DEPLOYS.labels, [service, image]), histogram);
        return histogram.text;
      }),
    );
    return [...ofServices, metricText(FAULTS, [[[], this.#faults]]), headingOf(DEPLOYS) + histograms.join('')];
  }
}
