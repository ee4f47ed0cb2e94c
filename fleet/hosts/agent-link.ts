import { type AgentEvent, HEARTBEAT_MS } from '../../lib/model/agent-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { HostInfo, HostState, Usage } from '../../lib/model/host.ts';
import { type Cancel, type Clock, pause } from '../../lib/support/clock.ts';
import type { LinkState } from '../state/index.ts';
import type { AgentClient } from './agent-client.ts';

// Silence is counted in ticks, not by the clock: if our own event loop stalls, no agent is to blame.
const TICK_MS = HEARTBEAT_MS / 2;
const SILENT_TICKS_TO_GIVE_UP = 8;
// A new leader waits this long for a host's fresh snapshot, and then goes on without the host.
const CLAIM_TICKS = 3;
const RECONNECT_MS = 250;
const SLOW_RECONNECT_MS = 1000;

interface LinkListener {
  onEvent(event: AgentEvent): void;
  onState(): void;
}

/** Follows one agent's event stream, and reconnects for as long as it lives. */
export class AgentLink implements LinkState {
  readonly client: AgentClient;
  state: HostState = 'connecting';
  settled = false;
  info: HostInfo | undefined;
  usage: Usage | undefined;
  problem: string | undefined;
  readonly #listener: LinkListener;
  #isClosed = false;
  readonly #clock: Clock;
  readonly #stopWatchdog: Cancel;
  #attempt = new AbortController();
  #silentTicks = 0;
  /** Set while a new leader waits for its snapshot. */
  #claimTicksLeft: number | undefined;
  #reopensAtOnce = false;
  #pause = new AbortController();

  constructor(client: AgentClient, clock: Clock, listener: LinkListener) {
    this.#clock = clock;
    this.client = client;
    this.#listener = listener;
    this.#stopWatchdog = clock.every(TICK_MS, () => this.#tick());
    void this.#follow();
  }

  /** Opens the stream again, which announces the new epoch and brings a fresh snapshot. */
  claim(): void {
    // A link that is reconnecting may have missed the last leader's last commands.
    if (this.settled && this.state !== 'unreachable') {
      this.settled = false;
      this.#claimTicksLeft = CLAIM_TICKS;
    }
    this.#reopensAtOnce = true;
    this.#attempt.abort();
    this.#pause.abort();
  }

  close(): void {
    this.#stopWatchdog();
    this.#isClosed = true;
    this.#pause.abort();
    this.#attempt.abort();
    this.client.close();
  }

  async #follow(): Promise<void> {
    while (!this.#isClosed) {
      this.#attempt = new AbortController();
      this.#pause = new AbortController();
      this.#reopensAtOnce = false;
      try {
        for await (const event of this.client.events(this.#attempt.signal)) {
          if (!this.#attempt.signal.aborted) this.#receive(event);
        }
      } catch (error) {
        // A stream that this side aborted has no useful error, and the watchdog has given the reason.
        const isOwnAbort = this.#reopensAtOnce || (this.#attempt.signal.aborted && !(error instanceof EdgetideError));
        if (this.state !== 'up' && !isOwnAbort) this.problem = messageOf(error);
      }
      this.#attempt.abort();
      if (this.#isClosed) return;
      if (this.#reopensAtOnce) continue;
      if (this.state === 'up') this.#become('connecting');
      const waitMs = this.state === 'unreachable' ? SLOW_RECONNECT_MS : RECONNECT_MS;
      await pause(waitMs, this.#pause.signal, this.#clock);
    }
  }

  #receive(event: AgentEvent | undefined): void {
    this.#silentTicks = 0;
    if (!event) return;
    if (event.type === 'figures') this.usage = event.host;
    if (event.type === 'snapshot') {
      this.info = event.host;
      this.problem = undefined;
    }
    this.#listener.onEvent(event);
    // If the listener began a new term, this snapshot is from before it, and a fresh one will follow.
    if (event.type === 'snapshot' && !this.#reopensAtOnce) this.#become('up');
  }

  #tick(): void {
    this.#silentTicks += 1;
    if (this.#claimTicksLeft !== undefined) this.#claimTicksLeft -= 1;
    if (this.#claimTicksLeft === 0) this.#become('connecting');
    if (this.#silentTicks % SILENT_TICKS_TO_GIVE_UP !== 0) return;
    this.problem ??= 'The agent has gone silent. Check the host and its network.';
    this.usage = undefined;
    this.#attempt.abort();
    if (this.state !== 'unreachable') this.#become('unreachable');
  }

  #become(state: HostState): void {
    this.state = state;
    this.settled = true;
    this.#claimTicksLeft = undefined;
    this.#listener.onState();
  }
}
