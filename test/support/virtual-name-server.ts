import { QueryHandler } from '../../dns-lb/query-handler.ts';
import { pause } from '../../lib/support/clock.ts';
import { decode } from '../dns-lb/client.ts';
import { query } from '../dns-lb/wire.ts';
import { NameServer } from '../simulation/name-server.ts';

/** The simulation's name server, which also answers queries with the real one's logic, on the given clock. */
export class VirtualNameServer extends NameServer {
  readonly #clock;
  readonly #handler: QueryHandler;
  #lastId = 0;

  constructor(settings, clock) {
    super(() => undefined);
    this.#clock = clock;
    this.#handler = new QueryHandler(settings, {
      // This tells the fleet of a held lookup too.
      counted: ({ name }, site) => this.lookUp(name, site, 1),
      held: () => undefined,
      limited: () => undefined,
    });
  }

  override amend(patch) {
    super.amend(patch);
    this.#handler.amend(patch, this.#clock.monotonic());
  }

  override configure = (settings) => this.#handler.configure(settings);

  /** Resolves to the addresses in the answer. The query takes a millisecond to arrive. */
  async resolve(name, client) {
    const [clock, handler] = [this.#clock, this.#handler];
    await pause(1, undefined, clock);
    const reply = handler.respond(query(name, undefined, { id: ++this.#lastId }), 'udp', client, clock.monotonic());
    if (reply instanceof Promise) this.#expireHeld();
    return decode(await reply).addresses;
  }

  #expireHeld() {
    const now = this.#clock.monotonic();
    this.#handler.expire(now);
    const deadline = this.#handler.nextDeadline;
    if (deadline !== undefined) this.#clock.after(deadline - now, () => this.#expireHeld());
  }
}
