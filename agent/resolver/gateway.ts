import { isIP } from 'node:net';
import type { Listener, Responder } from '../../dns-lb/listeners.ts';
import { listenTcp, listenUdp } from '../../dns-lb/listeners.ts';
import type { Transport } from '../../dns-lb/write-reply.ts';
import { codeOf, messageOf } from '../../lib/model/errors.ts';
import type { Runtime } from '../../lib/model/runtimes.ts';
import { hostAndPort, isLoopback } from '../../lib/support/addresses.ts';
import type { Driver } from '../drivers/driver.ts';
import { bindAddressFor } from '../network/settings.ts';
import { readIfPresent } from '../system/procfs.ts';
import type { Setting } from './answer.ts';
import { DNS_PORT, firewallRemedy, OWN_PORT, PORT_REMEDY, type Redirect, SHUT_OUT } from './firewall.ts';

/** Binds both protocols or neither. */
export async function openDoor(
  address: string,
  port: number,
  responder: (transport: Transport) => Responder,
): Promise<Listener> {
  const tcp = await listenTcp(address, port, responder('tcp'));
  try {
    const udp = await listenUdp(address, port, responder('udp'));
    return { port, close: async () => void (await Promise.all([tcp.close(), udp.close()])) };
  } catch (error) {
    await tcp.close();
    throw error;
  }
}

/** As many as the C library and Docker use. */
const MOST_RESOLVERS = 3;
const RESOLVED_STUB = '127.0.0.53';
const RESOLVED_UPSTREAMS = '/run/systemd/resolve/resolv.conf';
const DOCKER_SETTINGS = '/etc/docker/daemon.json';
const REREAD_MS = 5000;

export function parseResolvConf(text: string): string[] {
  const named = [...text.matchAll(/^[ \t]*nameserver[ \t]+([^\s#;]+)/gm)].map(([, address = '']) => address);
  return named.filter((address) => isIP(address)).slice(0, MOST_RESOLVERS);
}

function dockerResolvers(): string[] {
  try {
    const { dns } = JSON.parse(readIfPresent(DOCKER_SETTINGS)) as { dns: string[] };
    return dns.filter((address) => isIP(address)).slice(0, MOST_RESOLVERS);
  } catch {
    // Most hosts have no such file, or no `dns` in it.
    return [];
  }
}

/** Where one runtime's instances would look names up if there were no agent. It follows changes to the files. */
export class HostResolvers {
  readonly #runtime: Runtime;
  readonly #file: string | undefined;
  #addresses: string[] = [];
  #readAt = -Infinity;

  /** A `file` takes the place of the host's own settings. */
  constructor(runtime: Runtime, file?: string) {
    this.#runtime = runtime;
    this.#file = file;
  }

  get addresses(): string[] {
    if (performance.now() - this.#readAt < REREAD_MS) return this.#addresses;
    this.#readAt = performance.now();
    const dockers = this.#runtime === 'docker' && !this.#file ? dockerResolvers() : [];
    this.#addresses = dockers.length > 0 ? dockers : parseResolvConf(readIfPresent(this.#file ?? '/etc/resolv.conf'));
    return this.#addresses;
  }

  /** Those that a container can ask by itself while the agent is away. The host's loopback is out of its reach. */
  get fallbacks(): string[] {
    const direct = this.addresses.flatMap((address) =>
      address === RESOLVED_STUB ? parseResolvConf(readIfPresent(RESOLVED_UPSTREAMS)) : address,
    );
    return direct.filter((address) => !isLoopback(address) && !address.includes('%')).slice(0, MOST_RESOLVERS - 1);
  }
}

/** The resolver's place on one runtime's subnet. */
export class Gateway {
  readonly address: string;
  /** Processes are on loopback, and are told the port. All others can only ask at port 53. */
  readonly isBridge: boolean;
  readonly hostResolvers: HostResolvers;
  readonly hairpin: Setting['hairpin'];
  /** Why instances are not given this resolver. */
  problem: string | undefined;
  readonly #driver: Driver;
  #door: Listener | undefined;

  constructor(driver: Driver, address: string, { advertise, resolvConf }: { advertise?: string; resolvConf?: string }) {
    this.#driver = driver;
    this.address = address;
    this.isBridge = driver.runtime !== 'process';
    this.hostResolvers = new HostResolvers(driver.runtime, resolvConf);
    // HAProxy then listens on every address, and so on this one.
    const isBehindNat = advertise !== undefined && bindAddressFor(advertise) !== advertise;
    if (isBehindNat && isIP(advertise) === isIP(this.address)) this.hairpin = { from: advertise, to: this.address };
  }

  /** Only Docker takes more than one resolver. */
  get fallbacks(): string[] {
    return this.#driver.runtime === 'docker' ? this.hostResolvers.fallbacks : [];
  }

  get redirect(): Redirect {
    // A cluster can add a node, with a range of its own, at any time.
    const cidr = this.#driver.subnet?.cidr ?? (isIP(this.address) === 6 ? '::/0' : '0.0.0.0/0');
    return { cidr, gateway: this.address, fallbacks: this.fallbacks };
  }

  async bringInStep(
    { isRedirecting, isShutOut }: { isRedirecting: boolean; isShutOut: boolean },
    responder: (transport: Transport) => Responder,
  ): Promise<void> {
    const port = this.isBridge && !isRedirecting ? DNS_PORT : OWN_PORT;
    const loss = `New ${this.#driver.runtime} instances cannot call services by name.`;
    try {
      if (this.#door?.port !== port) await this.close();
      this.#door ??= await openDoor(this.address, port, responder);
      const isCutOff = this.isBridge && isShutOut;
      this.problem = isCutOff
        ? `${loss} ${SHUT_OUT} ${firewallRemedy(this.#driver.subnet?.cidr ?? 'POD_NETWORK')}`
        : undefined;
    } catch (error) {
      const cause = `The agent cannot listen on ${hostAndPort(this.address, port)} (${codeOf(error) ?? messageOf(error)}).`;
      this.problem = `${loss} ${cause} ${port === DNS_PORT ? PORT_REMEDY : 'Check that nothing else holds that port.'}`;
    }
  }

  async close(): Promise<void> {
    const door = this.#door;
    this.#door = undefined;
    await door?.close();
  }
}
