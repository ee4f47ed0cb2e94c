import type { FleetEvent } from '../../../lib/model/events.ts';
import type { Deploy, ImageSource } from '../../../lib/model/instance.ts';
import { RESPONSE_BOUNDS_MS, type Responses } from '../../../lib/model/responses.ts';
import { encodeMetric, headingOf, type Metric, type Reading } from './exposition.ts';
import { Histogram, histogramMetric } from './histogram.ts';

const PHASES = ['pull', 'boot', 'probe'] as const;

/** What has happened to one service. */
interface Tally {
  demand: number;
  gaps: number;
  failures: number;
  decisions: Record<'down' | 'none' | 'up', number>;
  phases: Record<(typeof PHASES)[number], number>;
  deploys: Record<ImageSource, Histogram>;
  /** These two are absent until a host has seen a request, which a routed host never does. */
  responses?: Histogram;
  errors?: number;
}

/** Series begin at zero, or Prometheus would miss their first step. */
function newTally(service: string): Tally {
  const histogram = (image: ImageSource): Histogram => new Histogram(DEPLOYS, [service, image]);
  return {
    demand: 0,
    gaps: 0,
    failures: 0,
    decisions: { down: 0, none: 0, up: 0 },
    phases: { pull: 0, boot: 0, probe: 0 },
    deploys: { local: histogram('local'), pulled: histogram('pulled') },
  };
}

function counter(name: string, help: string, ...labels: string[]): Metric {
  return { name: `${name}_total`, type: 'counter', help, labels };
}

/** Each with the field of a tally that holds it. One that holds several numbers has a second label, for their keys. */
const OF_SERVICES: [Exclude<keyof Tally, 'deploys' | 'responses'>, Metric][] = [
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
  ['errors', counter('response_errors', 'Responses with a status of 500 or more, on forwarded hosts.', 'service')],
];
const FAULTS = counter('faults', 'Faults of the orchestrator itself, such as a full disk.');
const DEPLOYS = histogramMetric({
  name: 'deploy_duration_seconds',
  help: 'Time that an agent took to make an instance ready, with the image local or pulled.',
  labels: ['service', 'image'],
  // From a process on loopback to a large image over a slow link.
  bounds: [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300],
});
const RESPONSES = histogramMetric({
  name: 'response_duration_seconds',
  help: 'Time from an HTTP request’s arrival at a forwarded host until its answer was sent.',
  labels: ['service'],
  bounds: RESPONSE_BOUNDS_MS.map((bound) => bound / 1000),
});

export const COUNTERS: readonly Metric[] = [...OF_SERVICES.map(([, metric]) => metric), FAULTS, DEPLOYS, RESPONSES];

function readingsOf(service: string, counted: number | Record<string, number> | undefined): Reading[] {
  if (typeof counted !== 'object') return [[[service], counted]];
  return Object.entries(counted).map(([key, value]) => [[service, key], value]);
}

/** What has happened to each service since this process began. */
export class Counters {
  readonly #tallies = new Map<string, Tally>();
  #faults = 0;

  constructor(services: Iterable<string>) {
    for (const service of services) this.#tallies.set(service, newTally(service));
  }

  observe(event: FleetEvent): void {
    if (event.type === 'fault') this.#faults++;
    if (!('service' in event)) return;
    const tally = this.#tallies.get(event.service);
    if (event.type === 'service' && event.change === 'applied')
      this.#tallies.set(event.service, tally ?? newTally(event.service));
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
    tally.deploys[deploy.image].observe(seconds('pull') + seconds('boot') + seconds('probe'));
  }

  /** Takes one host's report. */
  answered(byService: Record<string, Responses>): void {
    for (const [service, { counts, totalMs, errors }] of Object.entries(byService)) {
      const tally = this.#tallies.get(service);
      if (!tally) continue;
      tally.responses ??= new Histogram(RESPONSES, [service]);
      tally.responses.add(counts, totalMs / 1000);
      tally.errors = (tally.errors ?? 0) + errors;
    }
  }

  /** The text of all the metrics, in pieces. */
  encoded(): Buffer[] {
    const tallies = [...this.#tallies];
    const ofServices = OF_SERVICES.map(([field, metric]) => {
      const readings = tallies.flatMap(([service, tally]) => readingsOf(service, tally[field]));
      return encodeMetric(metric, readings);
    });
    const histograms = (metric: Metric, of: (tally: Tally) => Histogram[]): Buffer[] => [
      Buffer.from(headingOf(metric)),
      ...tallies.flatMap(([, tally]) => of(tally).map(({ encoded }) => encoded)),
      Buffer.from('\n'),
    ];
    return [
      ...ofServices,
      encodeMetric(FAULTS, [[[], this.#faults]]),
      ...histograms(DEPLOYS, ({ deploys }) => Object.values(deploys)),
      ...histograms(RESPONSES, ({ responses }) => (responses ? [responses] : [])),
    ];
  }
}
