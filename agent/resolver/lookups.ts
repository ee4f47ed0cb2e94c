import type { ResolverPlan } from '../../lib/model/resolver.ts';
import { answer, type Setting } from './answer.ts';
import type { Relay } from './relay.ts';
import { Upstreams } from './upstreams.ts';

const CHECK_DELEGATION_EVERY_MS = 300_000;

export interface LookupParts {
  relay: Relay;
  plan(): ResolverPlan;
  /** Says whether containers' fallbacks find a zone by themselves. */
  onDelegation(zone: string, isDelegated: boolean): void;
}

/** All that is needed only once an instance has looked something up. */
export class Lookups {
  readonly #parts: LookupParts;
  readonly #upstreams: Upstreams;
  #checkedAt = -Infinity;

  constructor(parts: LookupParts) {
    this.#parts = parts;
    this.#upstreams = new Upstreams(parts.relay, parts.plan);
  }

  answer(message: Buffer, setting: Omit<Setting, 'upstreams'>): Promise<Buffer | undefined> {
    return answer(message, { ...setting, upstreams: this.#upstreams });
  }

  checkDelegation(fallbacks: () => Setting['hostResolvers']): void {
    if (performance.now() - this.#checkedAt < CHECK_DELEGATION_EVERY_MS) return;
    this.#checkedAt = performance.now();
    for (const zone of this.#upstreams.zones) {
      this.#upstreams.isDelegated(zone, fallbacks()).then(
        (isDelegated) => isDelegated !== undefined && this.#parts.onDelegation(zone.name, isDelegated),
        () => undefined,
      );
    }
  }
}
