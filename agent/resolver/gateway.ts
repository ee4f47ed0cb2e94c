import { isIP } from 'node:net';
import type { Listener, Responder } from '../../dns-lb/listener.ts';
import type { Transport } from '../../dns-lb/write-reply.ts';
import { codeOf, messageOf } from '../../lib/model/errors.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';
import type { Driver } from '../drivers/driver.ts';
import { bindAddressFor } from '../network/settings.ts';
import type { Setting } from './answer.ts';
import { openDoor } from './door.ts';
import { firewallRemedy, PORT_REMEDY, SHUT_OUT } from './firewall.ts';
import { HostResolvers } from './host-resolvers.ts';
import { DNS_PORT, OWN_PORT, type Redirect } from './rules.ts';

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
