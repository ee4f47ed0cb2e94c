import { isDeepStrictEqual } from 'node:util';
import type { Decision, Target } from '../lib/model/decision.ts';
import { EdgetideError } from '../lib/model/errors.ts';
import { type Held, type HoldRequest, holdText } from '../lib/model/hold.ts';
import { type Service, withinLimits } from '../lib/model/service.ts';
import { dataSourcesOf, SHARING_ADVICE } from '../lib/model/volume.ts';
import type { Fleet } from './index.ts';
import { divideCount, outrightDecisions } from './sites/divide-count.ts';

/** Takes a service's count out of the hands of the flow, of bursts and of sleep, and gives it back. */
export class Holds {
  readonly #fleet: Fleet;
  readonly #announce: (decision: Decision) => void;

  constructor(fleet: Fleet, announce: (decision: Decision) => void) {
    this.#fleet = fleet;
    this.#announce = announce;
  }

  set(name: string, request: HoldRequest): Promise<Held> {
    return this.#fleet.store.inTurn(() => this.#set(name, request));
  }

  async #set(name: string, request: HoldRequest): Promise<Held> {
    const { service } = this.#fleet.service(name);
    const { targets } = this.#fleet;
    const count =
      request.kind === 'pinned' ? checkedPin(request.count, targets.limited(service)) : targets.of(service).count;
    const last = targets.hold(service);
    const asked = request.kind === 'pinned' ? request.core : undefined;
    if (asked) this.#fleet.hosts.named(asked.host);
    const movesCore = asked && !isDeepStrictEqual(asked, targets.of(service).core);
    if (last?.kind !== request.kind || last.count !== count || movesCore) {
      const base = asked ? `, with a base of ${asked.count} on ${asked.host}` : '';
      const reason = `Held by a command: ${holdText({ kind: request.kind, count })}${base}.`;
      await this.#change(service, { count, core: asked }, reason, request.kind);
    }
    return this.#stateOf(service);
  }

  /** The count stays until the flow next decides. */
  release(name: string): Promise<Held> {
    return this.#fleet.store.inTurn(async () => {
      const { service } = this.#fleet.service(name);
      const hold = this.#fleet.targets.hold(service);
      if (hold) await this.#change(service, { count: hold.count }, 'A command resumes automatic scaling.', undefined);
      return this.#stateOf(service);
    });
  }

  refuseIfHeld(service: Service): void {
    const hold = this.#fleet.targets.hold(service);
    if (!hold) return;
    const remedy = `Change that with \`edgetide pin ${service.name} COUNT\`, or end it with \`edgetide resume ${service.name}\`.`;
    throw new EdgetideError('conflict', `The service ${service.name} is ${holdText(hold)}.`, remedy);
  }

  async #change(
    service: Service,
    target: Target,
    reason: string,
    kind: HoldRequest['kind'] | undefined,
  ): Promise<void> {
    const { targets, sleep, reconciler, leadership } = this.#fleet;
    leadership.require();
    const { count, core = targets.of(service).core } = target;
    const decisions = outrightDecisions(
      this.#fleet,
      service,
      divideCount(this.#fleet, service, { count, core }),
      reason,
    );
    await targets.setHold(decisions, kind);
    // The time that it was held does not count as unused.
    sleep.used(service.name, performance.now());
    reconciler.schedule(service.name);
    for (const decision of decisions) this.#announce(decision);
  }

  #stateOf(service: Service): Held {
    const { targets } = this.#fleet;
    return { service: service.name, desired: targets.of(service).count, hold: targets.hold(service) };
  }
}

function checkedPin(count: number, service: Service): number {
  if (withinLimits(count, service) === count) return count;
  const { min, max } = service.replicas;
  const problem = `The service ${service.name} runs from ${min} to ${max} instances, so it cannot be pinned at ${count}.`;
  const change = dataSourcesOf(service).length > 0 ? SHARING_ADVICE : 'change its replicas first';
  throw new EdgetideError('invalid', problem, `Choose a count in that range, or ${change}.`);
}
