import type { Command } from '../../lib/model/agent-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { FULL_WEIGHT, type Instance } from '../../lib/model/instance.ts';
import type { NameServers } from '../dns/index.ts';
import type { Weights } from '../scheduler/index.ts';
import { accessTo, type State, secretValues } from '../state/index.ts';
import type { AgentClient } from './agent-client.ts';
import type { Links } from './links.ts';
import { DesiredStateSender } from './sender.ts';

// A weight is sent again until the agent's report shows it.
const REPEAT_WEIGHT_MS = 1000;

/** Delivers the instances' pending commands and their weights in HAProxy. Sending either twice is harmless. */
export class CommandSender {
  readonly #state: State;
  readonly #nameServers: NameServers;
  readonly #commands: DesiredStateSender<Command>;
  readonly #weights: DesiredStateSender<number>;
  /** By instance, the weight that it should have and has not reported. */
  readonly #wantedWeights = new Map<string, number>();

  constructor(state: State, links: Links, nameServers: NameServers) {
    const { instances, events } = state;
    this.#state = state;
    this.#nameServers = nameServers;
    this.#commands = new DesiredStateSender<Command>(state, links, {
      isVersioned: true,
      wanted: (id) => instances.pendingFor(id),
      send: (client, command, id) => this.#send(client, id, command),
      failed: (id, command, error) => void this.#failIfInvalid(id, command, error),
    });
    this.#weights = new DesiredStateSender<number>(state, links, {
      repeatMs: REPEAT_WEIGHT_MS,
      wanted: (id) => this.#wantedWeights.get(id),
      send: (client, weight, id) => client.call('weigh', { weight }, { id }),
    });
    events.on('host', (name) => this.deliver(instances.onHost(name)));
    events.on('instance', (instance, _before, after) => {
      if (!instances.pendingFor(instance.id)) this.deliver([instance]);
      if (after?.state !== 'ready' || after.weight === this.#wantedWeights.get(instance.id))
        this.#weigh(instance, undefined);
    });
  }

  deliver(instances: readonly Instance[]): void {
    for (const { id, host } of instances) this.#commands.update(id, host);
  }

  /** Gives the service's instances on forwarded hosts the weights that DNS gives them. */
  weigh(service: string, weights: Weights | undefined): void {
    for (const [instance, weight] of forwardedWeights(this.#state.instances.ofService(service), weights)) {
      this.#weigh(instance, weight === instance.weight ? undefined : weight);
    }
  }

  #weigh({ id, host }: Instance, weight: number | undefined): void {
    if (weight !== undefined) this.#wantedWeights.set(id, weight);
    else if (!this.#wantedWeights.delete(id)) return;
    this.#weights.update(id, host);
  }

  async #send(client: AgentClient, id: string, command: Command): Promise<void> {
    const { instances, catalogue } = this.#state;
    // An agent counts the TTL from a command to drain, so that waits until no name server gives the address.
    if (instances.get(id)?.state === 'draining') {
      await new Promise<void>((confirmed) => this.#nameServers.others.whenConfirmed(confirmed));
      if (instances.pendingFor(id) !== command || this.#state.clock.isStopped) return;
    }
    if (command.goal === 'gone') return client.command(id, command);
    const { spec } = command;
    const registry = spec.image === undefined ? undefined : accessTo(spec.image, catalogue.registries);
    return client.command(id, { ...command, registry, secrets: secretValues(spec, catalogue) });
  }

  /** A start that the agent calls invalid would be refused for ever. */
  #failIfInvalid(id: string, command: Command, error: unknown): void {
    const { instances } = this.#state;
    const instance = instances.pendingFor(id) === command && command.goal !== 'gone' && instances.get(id);
    if (!instance || !(error instanceof EdgetideError && error.kind === 'invalid')) return;
    instances.report(instance.host, { ...instance, state: 'failed', phase: undefined, reason: messageOf(error) });
  }
}

/**
 * The weight in HAProxy of each ready instance on a forwarded host. None gets 0, since resolvers may still send
 * clients to a host whose instances all weigh 0 in DNS.
 */
export function forwardedWeights(instances: readonly Instance[], weights: Weights | undefined): [Instance, number][] {
  const weightOf = ({ id }: Instance): number => weights?.get(id) ?? 1;
  const forwarded = instances.filter(({ state, hostAddress }) => state === 'ready' && hostAddress);
  return [...Map.groupBy(forwarded, ({ host }) => host).values()].flatMap((onHost) => {
    const heaviest = Math.max(...onHost.map(weightOf));
    return onHost.map((instance): [Instance, number] => {
      const relative = heaviest > 0 ? weightOf(instance) / heaviest : 1;
      return [instance, Math.max(Math.round(relative * FULL_WEIGHT), 1)];
    });
  });
}
