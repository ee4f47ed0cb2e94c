import { Counter, Histogram, type Registry } from 'prom-client';
import type { FleetEvent } from '../../../lib/model/events.ts';
import { type Deploy, startupSchema } from '../../../lib/model/instance.ts';

const CHANGES = ['down', 'none', 'up'] as const;
const PHASES = ['pull', 'boot', 'probe'] as const;
// From a process on loopback to a large image over a slow link.
const DEPLOY_SECONDS = [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

/** What has happened to each service since this process began. */
export class Counters {
  readonly #services = new Set<string>();
  readonly #demand: Counter;
  readonly #gaps: Counter;
  readonly #decisions: Counter;
  readonly #failures: Counter;
  readonly #phases: Counter;
  readonly #faults: Counter;
  readonly #deploys: Histogram;

  constructor(registry: Registry, services: Iterable<string>) {
    const registers = [registry];
    const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
      new Counter({ name: `edgetide_${name}_total`, help, labelNames, registers });
    this.#demand = counter('demand', 'Demand, added up over complete intervals.', 'service');
    this.#gaps = counter('gaps', 'Intervals without a count, once for each site.', 'service');
    this.#decisions = counter(
      'decisions',
      'Decisions, by what they did to the count: up, down or none.',
      'service',
      'change',
    );
    this.#failures = counter('instance_failures', 'Instances that failed.', 'service');
    this.#phases = counter(
      'deploy_phase_seconds',
      'Time that starts spent in each phase: pull, boot or probe.',
      'service',
      'phase',
    );
    this.#faults = counter('faults', 'Faults of the orchestrator itself, such as a full disk.');
    this.#deploys = new Histogram({
      name: 'edgetide_deploy_duration_seconds',
      help: 'Time that an agent took to make an instance ready, with the image local or pulled.',
      labelNames: ['service', 'image'],
      buckets: DEPLOY_SECONDS,
      registers,
    });
    for (const service of services) this.#add(service);
  }

  observe(event: FleetEvent): void {
    if (event.type === 'fault') this.#faults.inc();
    if (event.type === 'service' && event.change === 'applied') this.#add(event.service);
    // A deleted service's instances go on reporting while they drain, which must not bring its series back.
    if (!('service' in event && this.#services.has(event.service))) return;
    const { service } = event;
    if (event.type === 'service' && event.change === 'deleted') this.#remove(service);
    if (event.type === 'sample') this.#demand.inc({ service }, event.demand);
    if (event.type === 'gap') this.#gaps.inc({ service });
    if (event.type === 'instance' && event.instance.state === 'failed') this.#failures.inc({ service });
    if (event.type === 'decision') {
      this.#decisions.inc({ service, change: CHANGES[Math.sign(event.after - event.before) + 1] });
    }
  }

  deployed(deploy: Deploy): void {
    const { service, image } = deploy;
    if (!this.#services.has(service)) return;
    // A counter throws on a negative step, and these figures come from another machine.
    const seconds = (phase: (typeof PHASES)[number]): number => Math.max(0, deploy[phase]) / 1000;
    for (const phase of PHASES) this.#phases.inc({ service, phase }, seconds(phase));
    this.#deploys.observe({ service, image }, seconds('pull') + seconds('boot') + seconds('probe'));
  }

  /** Series begin at zero, or Prometheus would miss their first step. */
  #add(service: string): void {
    if (this.#services.has(service)) return;
    this.#services.add(service);
    for (const [counter, labels] of this.#seriesOf(service)) counter.inc(labels, 0);
    for (const image of startupSchema.shape.image.options) this.#deploys.zero({ service, image });
  }

  #remove(service: string): void {
    this.#services.delete(service);
    for (const [counter, labels] of this.#seriesOf(service)) counter.remove(labels);
    for (const image of startupSchema.shape.image.options) this.#deploys.remove({ service, image });
  }

  *#seriesOf(service: string): Iterable<[Counter, Record<string, string>]> {
    for (const counter of [this.#demand, this.#gaps, this.#failures]) yield [counter, { service }];
    for (const change of CHANGES) yield [this.#decisions, { service, change }];
    for (const phase of PHASES) yield [this.#phases, { service, phase }];
  }
}
