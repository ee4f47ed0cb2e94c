import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import ipaddr from 'ipaddr.js';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { Repeater } from '../../../lib/support/repeater.ts';
import { macOf } from '../../guests/boot-plan.ts';
import { type Bridge, pinCommand, unpinCommand } from '../../guests/bridge.ts';
import { readOrThrow } from '../../system/procfs.ts';
import { listInterfaces, runIpBatch } from '../../system/program.ts';
import { numberOf, uidOf } from './users.ts';

const SPARES = 8;
const HAS_IPV6 = existsSync('/proc/sys/net/ipv6');
// A refill waits until the starts that used the spares are over, so as not to slow them.
const REFILL_AFTER_MS = 250;
// This is how soon taps are put right that were deleted, or whose bridge was made again.
const CHECK_EVERY_MS = 30_000;
// The kernel lists all links' counters at once, so one reading serves a round of instances.
const COUNTERS_KEPT_MS = 50;

interface TapsParts {
  agentId: string;
  bridge: Bridge;
  /** The addresses of the instances that there are. */
  inUse(): Iterable<string>;
  /** The addresses that the next instances will have. */
  upcoming(): string[];
}

/**
 * Keeps a tap on the bridge for each instance's address, and for the next few, so that a start need not wait for one. A
 * tap's name says whose it is and for which address, so the kernel's list of links is all the state that there is.
 */
export class Taps {
  readonly #parts: TapsParts;
  /** Six hexadecimal digits that stand for the agent. A link's name has room for no more beside an address. */
  readonly #mark: string;
  readonly #repeater = new Repeater(
    () => this.#bringInStep(),
    () => CHECK_EVERY_MS,
  );
  /** The addresses that have a tap, and those of them whose tap is fit for a guest. */
  #made = new Set<string>();
  #ready = new Set<string>();
  #listedAt = -Infinity;
  #counters = { at: -Infinity, text: '' };
  #fault: unknown;
  #refill: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(parts: TapsParts) {
    this.#parts = parts;
    this.#mark = createHash('sha256').update(parts.agentId).digest('hex').slice(0, 6);
  }

  /** Resolves once there are taps for just the addresses that need one, or that has proved impossible. */
  bringInStep(): Promise<void> {
    return this.#repeater.runSoon();
  }

  /** Returns the name of the tap for an address that is in use. */
  async take(address: string): Promise<string> {
    // A batch fails if any of its taps does, and the second run finds those that were made.
    for (let runs = 0; runs < 2 && !this.#ready.has(address); runs++) await this.bringInStep();
    if (!this.#ready.has(address)) {
      const problem = `The guest’s tap cannot be made: ${messageOf(this.#fault)}.`;
      throw new EdgetideError('unavailable', problem, 'Check the host with `edgetide doctor`.');
    }
    clearTimeout(this.#refill);
    this.#refill = setTimeout(() => this.bringInStep(), REFILL_AFTER_MS).unref();
    return this.#nameOf(address);
  }

  /** The bytes that the guest has received and sent, which its tap counts the other way round. */
  bytesOf(address: string): { received: number; sent: number } | undefined {
    const name = `${this.#nameOf(address)}:`;
    if (performance.now() - this.#counters.at > COUNTERS_KEPT_MS || !this.#counters.text.includes(name)) {
      this.#counters = { at: performance.now(), text: readOrThrow('/proc/self/net/dev') };
    }
    const figures = new RegExp(`${name} *(.*)`).exec(this.#counters.text)?.[1]?.split(/ +/).map(Number);
    return figures && { received: figures[8] ?? 0, sent: figures[0] ?? 0 };
  }

  /** Deletes the spares. Instances keep their taps. */
  close(): Promise<void> {
    this.#isClosed = true;
    clearTimeout(this.#refill);
    return this.#repeater.stop();
  }

  #nameOf(address: string): string {
    return `e${this.#mark}${numberOf(address).toString(16).padStart(8, '0')}`;
  }

  async #bringInStep(): Promise<void> {
    const note = (error: unknown): void => {
      this.#fault = error;
      this.#listedAt = -Infinity;
    };
    if (performance.now() - this.#listedAt >= CHECK_EVERY_MS) await this.#list().catch(note);
    const spares = this.#isClosed ? [] : this.#parts.upcoming().slice(0, SPARES);
    const wanted = new Set([...this.#parts.inUse(), ...spares]);
    await this.#make([...wanted].filter((address) => !this.#ready.has(address))).catch(note);
    // An instance may have come while those were made.
    for (const address of this.#parts.inUse()) wanted.add(address);
    await this.#delete([...this.#made].filter((address) => !wanted.has(address))).catch(note);
  }

  async #list(): Promise<void> {
    const own = new RegExp(`^e${this.#mark}[0-9a-f]{8}$`);
    const addressOf = (name: string): string =>
      ipaddr.fromByteArray([...Buffer.from(name.slice(-8), 'hex')]).toString();
    const links = (await listInterfaces('type', 'tun')).filter(({ ifname }) => own.test(ifname ?? ''));
    // A tap is brought up last, so one that is up was not left half made.
    const fit = links.filter(({ master, flags }) => master === this.#parts.bridge.name && flags.includes('UP'));
    this.#made = new Set(links.map(({ ifname }) => addressOf(ifname)));
    this.#ready = new Set(fit.map(({ ifname }) => addressOf(ifname)));
    this.#listedAt = performance.now();
  }

  async #make(addresses: string[]): Promise<void> {
    if (addresses.length === 0) return;
    const { bridge } = this.#parts;
    // A bridge takes the lowest MAC of its ports, and at each change it forgets its neighbours, and strands guests that
    // knew the old one. So all taps have the same high one.
    const mac = `fe:00:00:${this.#mark.replace(/..(?!$)/g, '$&:')}`;
    const commands = addresses.flatMap((address) => {
      const name = this.#nameOf(address);
      return [
        ...(this.#made.has(address) ? [] : [`tuntap add ${name} mode tap user ${uidOf(address)}`]),
        `link set ${name} address ${mac} mtu ${bridge.mtu} master ${bridge.name}`,
        // With an IPv6 address of its own, a tap would send its guest solicitations.
        ...(HAS_IPV6 ? [`link set ${name} addrgenmode none`] : []),
        pinCommand(bridge, address, macOf(address)).join(' '),
        `link set ${name} up`,
      ];
    });
    await runIpBatch(commands);
    for (const address of addresses) for (const set of [this.#made, this.#ready]) set.add(address);
  }

  /** Deleting a link takes the kernel tens of milliseconds, and deleting a whole group of them takes no longer. */
  async #delete(addresses: string[]): Promise<void> {
    if (addresses.length === 0) return;
    const group = 2 ** 30 + Number.parseInt(this.#mark, 16);
    for (const address of addresses) for (const set of [this.#made, this.#ready]) set.delete(address);
    await runIpBatch([
      ...addresses.map((address) => unpinCommand(this.#parts.bridge, address).join(' ')),
      ...addresses.map((address) => `link set ${this.#nameOf(address)} group ${group}`),
      `link delete group ${group}`,
    ]);
  }
}
