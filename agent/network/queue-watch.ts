import { sum } from '../../lib/support/counts.ts';
import { Repeater } from '../../lib/support/repeater.ts';
import type { Haproxy } from './haproxy/process.ts';
import type { Rations } from './rations.ts';

const EVERY_MS = 100;
// With nothing to watch, it is a request or a ration that starts the next look.
const IDLE_MS = 3_600_000;

interface Parts {
  proxies(): Haproxy[];
  /** A service's limit or fullness has changed. */
  onChanged(): void;
  /** Some requests are queued, or were at the last look. */
  onQueue(): void;
}

/** Looks at the queues of rationed services ten times a second, but only while they have had requests lately. */
export class QueueWatch {
  readonly #rations: Rations;
  readonly #parts: Parts;
  readonly #repeater: Repeater;

  constructor(rations: Rations, parts: Parts) {
    this.#rations = rations;
    this.#parts = parts;
    const untilNext = (): number =>
      rations.watched(performance.now()).length > 0 ? EVERY_MS - (performance.now() % EVERY_MS) : IDLE_MS;
    this.#repeater = new Repeater(() => this.#look(), untilNext);
  }

  lookNow(): void {
    void this.#repeater.runSoon();
  }

  /** Notes that the service has requests. */
  used(service: string): void {
    if (this.#rations.used(service, performance.now())) this.lookNow();
  }

  close(): Promise<void> {
    return this.#repeater.stop();
  }

  async #look(): Promise<void> {
    const { proxies, onChanged, onQueue } = this.#parts;
    const hasQueue = (): boolean => Object.keys(this.#rations.queued).length > 0;
    const services = this.#rations.watched(performance.now());
    const backlogs = (await Promise.all(proxies().map((proxy) => proxy.backlogs(services).catch(() => [])))).flat();
    const hadQueue = hasQueue();
    for (const service of services) {
      const own = backlogs.filter((backlog) => backlog.service === service);
      const total = (figure: 'queued' | 'open' | 'takers'): number => sum(own.map((backlog) => backlog[figure]));
      const backlog = { queued: total('queued'), open: total('open'), takers: total('takers') };
      if (this.#rations.observe(service, backlog, performance.now())) onChanged();
    }
    if (hadQueue || hasQueue()) onQueue();
  }
}
