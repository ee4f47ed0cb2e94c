import type { Command } from '../../lib/model/agent-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { FULL_WEIGHT } from '../../lib/model/instance.ts';
import { accessTo } from '../control/pin-images.ts';
import { secretValues } from '../control/secrets.ts';
import type { NameServers } from '../dns/name-servers.ts';
import type { Weights } from '../scheduler/weights.ts';
import type { Catalogue } from '../state/catalogue.ts';
import type { InstanceBook } from '../state/instances.ts';
import type { Hosts } from './links.ts';

const RETRY_MS = 1000;
// An agent's answer can overtake its report.
const REPORT_MS = 50;

/** Delivers the book's pending commands. They are idempotent and versioned, so sending one twice is harmless. */
export class Courier {
  readonly #book: InstanceBook;
  readonly #hosts: Hosts;
  readonly #catalogue: Catalogue;
  readonly #nameServers: NameServers;
  readonly #weighing = new Set<string>();
  #closed = false;

  constructor(book: InstanceBook, hosts: Hosts, catalogue: Catalogue, nameServers: NameServers) {
    this.#nameServers = nameServers;
    this.#catalogue = catalogue;
    this.#book = book;
    this.#hosts = hosts;
  }

  /** An agent counts the TTL from a command to drain, so that waits until no name server gives the address. */
  deliver(id: string): void {
    const command = this.#book.pendingFor(id);
    const send = (): void => {
      if (this.#book.pendingFor(id) === command) this.#send(id);
    };
    if (this.#book.get(id)?.state === 'draining') this.#nameServers.others.whenConfirmed(send);
    else send();
  }

  #send(id: string): void {
    const command = this.#book.pendingFor(id);
    const instance = this.#book.get(id);
    // A host that is not up gets all its commands when it returns.
    if (this.#closed || !command || !instance || this.#hosts.get(instance.host)?.state !== 'up') return;
    this.#hosts
      .client(instance.host)
      ?.command(id, this.#withCredentials(command))
      .catch((error: unknown) => {
        if (this.#closed || this.#book.pendingFor(id) !== command) return;
        if (command.goal !== 'gone' && error instanceof EdgetideError && error.kind === 'invalid') {
          this.#book.report(instance.host, {
            ...instance,
            state: 'failed',
            phase: undefined,
            reason: messageOf(error),
          });
        } else {
          setTimeout(() => this.deliver(id), RETRY_MS).unref();
        }
      });
  }

  /** One at a time for each instance. `lookAgain` follows, since what it should be may have changed meanwhile. */
  weigh({ id, host }: Instance, weight: number, lookAgain: () => void): void {
    const client = this.#hosts.get(host)?.state === 'up' && this.#hosts.client(host);
    if (!client || this.#weighing.has(id)) return;
    this.#weighing.add(id);
    const end = (): void => {
      this.#weighing.delete(id);
      lookAgain();
    };
    const endIn = (ms: number) => (): void => void setTimeout(end, ms).unref();
    client.weigh(id, weight).then(endIn(REPORT_MS), endIn(RETRY_MS));
  }

  deliverAllTo(host: string): void {
    for (const { id } of this.#book.onHost(host)) this.deliver(id);
  }

  close(): void {
    this.#closed = true;
  }

  #withCredentials(command: Command): Command {
    if (command.goal === 'gone') return command;
    const { spec } = command;
    const registry = spec.image === undefined ? undefined : accessTo(spec.image, this.#catalogue.registries);
    return { ...command, registry, secrets: secretValues(spec, this.#catalogue) };
  }
}

/**
 * The ready instances on forwarded hosts whose weight in HAProxy is not what it should be. None gets 0, since
 * resolvers may still send clients to a host whose instances are all to have none.
 */
export function reweighed(instances: readonly Instance[], weights: Weights): [Instance, number][] {
  const forwarded = instances.filter(({ state, hostAddress }) => state === 'ready' && hostAddress);
  return [...Map.groupBy(forwarded, ({ host }) => host).values()].flatMap((onHost) => {
    const heaviest = Math.max(...onHost.map(({ id }) => weights.get(id) ?? 1));
    return onHost.flatMap((instance): [Instance, number][] => {
      const relative = heaviest > 0 ? (weights.get(instance.id) ?? 1) / heaviest : 1;
      const weight = Math.max(Math.round(relative * FULL_WEIGHT), 1);
      // An agent from before weights reports none, and would be told for ever.
      return instance.weight === undefined || instance.weight === weight ? [] : [[instance, weight]];
    });
  });
}
