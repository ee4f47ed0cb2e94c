import { isIP } from 'node:net';
import { type Listener, listenOnBoth, type Responder } from '../../dns-lb/listeners.ts';
import type { Transport } from '../../dns-lb/write-reply.ts';
import { codeOf, messageOf } from '../../lib/model/errors.ts';
import { runtimeOf } from '../../lib/model/runtimes.ts';
import { hostAndPort, isLoopback } from '../../lib/support/addresses.ts';
import { can, type Driver } from '../drivers/driver.ts';
import { bindAddressFor } from '../network/settings.ts';
import { readIfPresent } from '../system/procfs.ts';
import type { QueryContext } from './answer.ts';
import {
  DNS_PORT,
  type FirewallState,
  firewallRemedy,
  OWN_PORT,
  PORT_REMEDY,
  type Redirect,
  SHUT_OUT,
} from './firewall.ts';

/** As many as the C library and Docker use. */
const MOST_RESOLVERS = 3;
const RESOLVED_STUB = '127.0.0.53';
const RESOLVED_UPSTREAMS = '/run/systemd/resolve/resolv.conf';
const REREAD_MS = 5000;

export function parseResolvConf(text: string): string[] {
  const named = [...text.matchAll(/^[ \t]*nameserver[ \t]+([^\s#;]+)/gm)].map(([, address = '']) => address);
  return named.filter((address) => isIP(address)).slice(0, MOST_RESOLVERS);
}

/** The address at which the resolver listens for one runtime's instances. */
export class Gateway {
  readonly address: string;
  /** Instances on loopback are told the resolver's port. All others can only ask at port 53. */
  readonly isBridge: boolean;
  readonly hairpin: QueryContext['hairpin'];
  /** Why instances are not given this resolver. */
  problem: string | undefined;
  readonly #driver: Driver;
  readonly #resolvConf: string | undefined;
  #listener: Listener | undefined;
  #hostResolvers = { addresses: [] as string[], readAt: -Infinity };

  /** A `resolvConf` takes the place of the host's own settings. */
  constructor(driver: Driver, address: string, { advertise, resolvConf }: { advertise?: string; resolvConf?: string }) {
    this.#driver = driver;
    this.#resolvConf = resolvConf;
    this.address = address;
    this.isBridge = runtimeOf(driver.runtime).network !== 'loopback';
    // Behind NAT, HAProxy listens on every address, and so on this one.
    const isBehindNat = advertise !== undefined && bindAddressFor(advertise) !== advertise;
    if (isBehindNat && isIP(advertise) === isIP(address)) this.hairpin = { from: advertise, to: address };
  }

  /** Where the instances would look names up if there were no agent. It follows changes to the host's files. */
  get hostResolvers(): string[] {
    if (performance.now() - this.#hostResolvers.readAt < REREAD_MS) return this.#hostResolvers.addresses;
    const own = !this.#resolvConf && can(this.#driver, 'configuredResolvers') ? this.#driver.configuredResolvers() : [];
    let addresses = own.filter((address) => isIP(address)).slice(0, MOST_RESOLVERS);
    if (addresses.length === 0) addresses = parseResolvConf(readIfPresent(this.#resolvConf ?? '/etc/resolv.conf'));
    this.#hostResolvers = { addresses, readAt: performance.now() };
    return addresses;
  }

  /** The resolvers that an instance asks by itself while the agent is down. It cannot reach the host's loopback. */
  get fallbacks(): string[] {
    if (!can(this.#driver, 'configuredResolvers')) return [];
    const direct = this.hostResolvers.flatMap((address) =>
      address === RESOLVED_STUB ? parseResolvConf(readIfPresent(RESOLVED_UPSTREAMS)) : address,
    );
    return direct.filter((address) => !isLoopback(address) && !address.includes('%')).slice(0, MOST_RESOLVERS - 1);
  }

  get redirect(): Redirect {
    // A cluster can add a node, with a range of its own, at any time.
    const cidr = this.#driver.subnet?.cidr ?? (isIP(this.address) === 6 ? '::/0' : '0.0.0.0/0');
    return { cidr, gateway: this.address, fallbacks: this.fallbacks };
  }

  /** Listens on the port that the firewall's state calls for, and updates `problem`. */
  async sync(firewall: FirewallState | undefined, responder: (transport: Transport) => Responder): Promise<void> {
    const { runtime, subnet } = this.#driver;
    const port = this.isBridge && !firewall?.isRedirecting ? DNS_PORT : OWN_PORT;
    const loss = `New ${runtime} instances cannot call services by name.`;
    try {
      if (this.#listener?.port !== port) await this.close();
      this.#listener ??= await listenOnBoth(this.address, port, responder);
      const isCutOff = this.isBridge && firewall?.isShutOut;
      this.problem = isCutOff ? `${loss} ${SHUT_OUT} ${firewallRemedy(subnet?.cidr ?? 'POD_NETWORK')}` : undefined;
    } catch (error) {
      const cause = `The agent cannot listen on ${hostAndPort(this.address, port)} (${codeOf(error) ?? messageOf(error)}).`;
      this.problem = `${loss} ${cause} ${port === DNS_PORT ? PORT_REMEDY : 'Check that nothing else holds that port.'}`;
    }
  }

  async close(): Promise<void> {
    const listener = this.#listener;
    this.#listener = undefined;
    await listener?.close();
  }
}
