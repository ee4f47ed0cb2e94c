import { EdgetideError } from '../../lib/model/errors.ts';
import type { Cancel } from '../../lib/support/clock.ts';
import type { State } from '../state/index.ts';
import type { AgentClient } from './agent-client.ts';
import type { Links } from './links.ts';

/** One kind of desired state. A key names one piece of it: a host's name, or the ID of one of its instances. */
export interface Delivery<Message> {
  /** What the host should have now. Undefined if there is nothing to tell it. */
  wanted(key: string): Message | undefined;
  /** May resolve to a problem that the agent reports. */
  send(client: AgentClient, message: Message, key: string): Promise<unknown>;
  /** Says what a failure means to the owner. `isRefusal` is false if the agent may not have been reached. */
  failed?(key: string, message: Message, error: unknown, isRefusal: boolean): string | undefined;
  /** By default, messages are compared by identity. */
  isSame?(a: Message, b: Message): boolean;
  /** The agent ignores a message that a newer one has overtaken, so the newer need not wait for its answer. */
  isVersioned?: boolean;
  /** How long after its delivery an unchanged message is sent again, if at all. */
  repeatMs?: number;
  /** How long after a refusal it is sent again. By default that is as soon as after any other failure. */
  refusedMs?: number;
}

interface Sent<Message> {
  message: Message;
  /** A message that is `due` is sent again, even though it has not changed. */
  state: 'sending' | 'sent' | 'due';
  problem?: string;
  cancel?: Cancel;
}

const RETRY_MS = 1000;

/** Keeps one kind of desired state on the hosts: it sends what has changed, and tries again until the agent takes it. */
export class DesiredStateSender<Message> {
  readonly #state: State;
  readonly #links: Pick<Links, 'client'>;
  readonly #delivery: Delivery<Message>;
  /** By host and key. */
  readonly #sent = new Map<string, Map<string, Sent<Message>>>();

  constructor(state: State, links: Pick<Links, 'client'>, delivery: Delivery<Message>) {
    this.#state = state;
    this.#links = links;
    this.#delivery = delivery;
    // An agent that sends a snapshot may have restarted, and then has nothing.
    state.events.on('agent', (host, { type }) => type === 'snapshot' && this.#forgetHost(host));
    state.events.on('host', (name, host) => host?.state !== 'up' && this.#forgetHost(name));
  }

  /** Sends what is wanted now, unless the host has it. A host that takes no commands is skipped, so call this as it returns. */
  update(key: string, host: string = key): void {
    const { wanted, isSame = Object.is, isVersioned } = this.#delivery;
    const { hosts, leadership, clock } = this.#state;
    const { state, incompatible } = hosts.get(host) ?? {};
    const client = state === 'up' && !incompatible && leadership.leads && !clock.isStopped && this.#links.client(host);
    const last = this.#sent.get(host)?.get(key);
    if (!client || (last?.state === 'sending' && !isVersioned)) return;
    const message = wanted(key);
    if (message !== undefined && last && last.state !== 'due' && isSame(last.message, message)) return;
    last?.cancel?.();
    if (message === undefined) return void this.#sent.get(host)?.delete(key);
    const sent: Sent<Message> = { message, state: 'sending', problem: last?.problem };
    this.#sent.set(host, (this.#sent.get(host) ?? new Map()).set(key, sent));
    void this.#send(client, host, key, sent);
  }

  /** Why the host does not have what it should. */
  problem(host: string): string | undefined {
    return this.#sent.get(host)?.get(host)?.problem;
  }

  async #send(client: AgentClient, host: string, key: string, sent: Sent<Message>): Promise<void> {
    const { send, failed, repeatMs, refusedMs = RETRY_MS } = this.#delivery;
    const isCurrent = (): boolean => !this.#state.clock.isStopped && this.#sent.get(host)?.get(key) === sent;
    let waitMs = repeatMs;
    try {
      const answer = await send(client, sent.message, key);
      sent.problem = typeof answer === 'string' ? answer : undefined;
    } catch (error) {
      const isRefusal = error instanceof EdgetideError && error.kind !== 'unavailable';
      waitMs = isRefusal ? refusedMs : RETRY_MS;
      if (isCurrent() && this.#state.leadership.leads) sent.problem = failed?.(key, sent.message, error, isRefusal);
    }
    if (!isCurrent()) return;
    sent.state = 'sent';
    if (waitMs !== undefined) {
      sent.cancel = this.#state.clock.after(waitMs, () => {
        sent.state = 'due';
        this.update(key, host);
      });
    }
    this.update(key, host);
  }

  #forgetHost(host: string): void {
    for (const { cancel } of this.#sent.get(host)?.values() ?? []) cancel?.();
    this.#sent.delete(host);
  }
}
