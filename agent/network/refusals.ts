import { isIPv6 } from 'node:net';
import { messageOf } from '../../lib/model/errors.ts';
import { Repeater } from '../../lib/support/repeater.ts';
import type { AgentStore } from '../state.ts';
import { dropTable, NftSession } from '../system/nftables.ts';

// This is how soon a table that was flushed with the firewall is made again.
const CHECK_EVERY_MS = 30_000;
const RETRY_MS = 1000;
const HAS_TABLE = 'refusing';

/** Only new connections are refused, so those that a paused instance holds to others stay as they are. */
function tableCommands(table: string): string[] {
  const refuse = (match: string): string => `${match} tcp flags & (syn | ack) == syn reject with tcp reset;`;
  const rules = `${refuse('ip daddr @v4')} ${refuse('ip6 daddr @v6')}`;
  const chain = (hook: string): string => `chain ${hook} { type filter hook ${hook} priority -1; ${rules} };`;
  const sets = 'set v4 { type ipv4_addr; }; set v6 { type ipv6_addr; };';
  return [dropTable(table), `table ${table} { ${sets} ${chain('forward')} ${chain('output')} }`];
}

function memberCommands(table: string, addresses: readonly string[]): string[] {
  return [
    ...['v4', 'v6'].map((set) => `flush set ${table} ${set}`),
    ...addresses.map((address) => `add element ${table} ${isIPv6(address) ? 'v6' : 'v4'} { ${address} }`),
  ];
}

/**
 * Makes the addresses of warm instances refuse connections. The kernel would accept them for a paused program, and a
 * client with an old answer would wait there instead of trying its next address.
 */
export class Refusals {
  readonly #table: string;
  readonly #facts: AgentStore['facts'];
  readonly #addresses: () => string[];
  readonly #warn: (message: string) => void;
  readonly #repeater = new Repeater(
    () => this.#apply(),
    () => (this.#hasWorked && !this.#session ? RETRY_MS : CHECK_EVERY_MS),
  );
  #session: NftSession | undefined;
  #failedAt: number | undefined;
  #hasWorked = false;

  constructor({ agentId, facts }: AgentStore, addresses: () => string[], warn: (message: string) => void) {
    this.#table = `inet edgetide_${agentId}_warm`;
    this.#facts = facts;
    this.#addresses = addresses;
    this.#warn = warn;
  }

  /** Resolves once exactly the current addresses refuse connections, or that has proved impossible. */
  bringInStep(): Promise<void> {
    return this.#repeater.runSoon();
  }

  /** The table outlives the agent for as long as a warm instance does. */
  async close(): Promise<void> {
    await this.#repeater.stop();
    if (this.#session && this.#addresses().length === 0) {
      await this.#session.run([dropTable(this.#table)]).catch(() => undefined);
    }
    this.#session?.close();
  }

  async #apply(): Promise<void> {
    const addresses = this.#addresses();
    if (!this.#session && addresses.length === 0 && !this.#facts.get(HAS_TABLE)) return;
    // Where nft has never worked there is no hurry. Where it has, an address that was resumed may still be refused.
    if (!this.#hasWorked && performance.now() - (this.#failedAt ?? -Infinity) < CHECK_EVERY_MS) return;
    const members = memberCommands(this.#table, addresses);
    const updated = this.#session?.run(members).then(() => true);
    if (await updated?.catch(() => false)) return;
    this.#session?.close();
    this.#session = new NftSession();
    try {
      this.#facts.set(HAS_TABLE, 'yes');
      await this.#session.run([...tableCommands(this.#table), ...members]);
      this.#hasWorked = true;
    } catch (error) {
      this.#session.close();
      this.#session = undefined;
      if (this.#failedAt === undefined) {
        const remedy = 'To have them refused, install nftables and run the agent as root.';
        this.#warn(`Connections to a warm instance will wait until it is resumed (${messageOf(error)}). ${remedy}`);
      }
      this.#failedAt = performance.now();
    }
  }
}
