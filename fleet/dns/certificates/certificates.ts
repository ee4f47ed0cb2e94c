import { isDeepStrictEqual } from 'node:util';
import type { CertificateStatus } from '../../../lib/model/certificate.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { type KeyPair, namesServed } from '../../../lib/model/front.ts';
import type { Service } from '../../../lib/model/service.ts';
import type { State } from '../../state/index.ts';
import { certifiedAs } from '../../state/index.ts';
import type { Zone } from '../zone/zone.ts';
import { Issuer, type Wish, wishFor } from './issuer.ts';
import { Notices, type Sight } from './notices.ts';
import { obstacleTo, outsideZones, stagingObstacle } from './obstacles.ts';
import { leafOf, namesMissing } from './pem.ts';
import { Renewals } from './renewals.ts';
import { type AcmeSettings, parseAcmeSettings } from './settings.ts';
import { checkNewSecret, checkSupplied, isSupplier, readSupplied, suppliedProblem, tlsSecretsOf } from './supplied.ts';
import { Vault } from './vault.ts';

// Looking often, rather than setting a timer for each renewal, also catches a clock step or a changed zone.
const REVIEW_MS = 1000;

/** The certificate that each service with `tls` serves. */
export class Certificates {
  settings: AcmeSettings = parseAcmeSettings();
  readonly #state: State;
  readonly #zone: Zone;

  readonly #vault: Vault;
  readonly #renewals: Renewals;
  readonly #notices: Notices;

  #isUnsaved = false;
  #isClosed = false;

  constructor(state: State, zone: Zone) {
    const {
      catalogue: { certificates, acmeAccounts },
      leadership,
      events,
      clock,
    } = state;
    this.#state = state;
    this.#zone = zone;
    this.#vault = new Vault(certificates);
    // After a freeze an order may wake ahead of the review that would stop it.
    const stopIfDeposed = (): void => {
      if (!leadership.leads) this.review();
    };
    const issuer = new Issuer(acmeAccounts, (name, value) => zone.publishChallenge(name, value), stopIfDeposed);
    this.#renewals = new Renewals(this.#vault, issuer, () => this.review());
    this.#notices = new Notices(this.#sights(clock.now()), (event) => events.announce(event));
    clock.every(REVIEW_MS, () => this.review());
    for (const change of ['service', 'secrets', 'term'] as const) events.on(change, () => this.review());
  }

  /** Undefined for a service without `tls`, and until its first certificate has been issued. */
  keyPairOf(name: string): KeyPair | undefined {
    const { secrets } = this.#state.catalogue;
    const service = this.#service(name);
    if (!service?.tls) return undefined;
    const { issued, supplied } = this.#vault.get(name);
    if (isSupplier(service)) return readSupplied(service, secrets).pair ?? supplied;
    return supplied ?? issued?.pair;
  }

  /** The listener is called when `keyPairOf` has a new answer. Returns the function that unsubscribes. */
  onChange(listener: (service: string) => void): () => void {
    return this.#notices.onChange(listener);
  }

  list(now: number = this.#state.clock.now()): CertificateStatus[] {
    return this.#services().flatMap(({ name }) => this.status(name, now) ?? []);
  }

  status(name: string, now: number = this.#state.clock.now()): CertificateStatus | undefined {
    const { secrets } = this.#state.catalogue;
    const service = this.#service(name);
    if (!service?.tls) return undefined;
    const pair = this.keyPairOf(name);
    const serving = pair && leafOf(pair).facts;
    const state = serving ? (now <= serving.notAfter ? 'valid' : 'expired') : 'none';
    const idle = { service: name, state, serving, ordering: false, failures: 0 } as const;
    if (isSupplier(service)) return { ...idle, source: 'supplied', problem: suppliedProblem(service, secrets, now) };
    const { wish, obstacle } = this.#wishOf(service);
    return { ...idle, source: 'auto', problem: obstacle?.message, ...(wish && this.#renewals.status(name, wish, now)) };
  }

  /** For `apply`. Throws if the service's `tls` cannot work, and gives the warnings otherwise. */
  admit(service: Service): string[] {
    if (!service.tls) return [];
    try {
      return this.#check(service, this.#state.clock.now()).filter((warning) => warning !== undefined);
    } catch (error) {
      // A certificate that has gone bad since must not hold up a change to something else.
      const { tls, hostnames } = this.#state.catalogue.services.get(service.name)?.service ?? {};
      if (isDeepStrictEqual([tls, hostnames], [service.tls, service.hostnames])) return [messageOf(error)];
      throw error;
    }
  }

  /** Orders one now, due or not, and resolves once it is served. */
  async renew(name: string): Promise<CertificateStatus> {
    this.#state.leadership.require();
    const service = certifiedAs(this.#state.catalogue.service(name));
    if (service.tls !== 'auto') {
      const remedy = service.tls
        ? 'Replace its certificate with `edgetide secret set`.'
        : 'Add it, and apply the file.';
      throw new EdgetideError('conflict', `${name} does not have \`tls: auto\`.`, remedy);
    }
    const { wish, obstacle } = this.#wishOf(service);
    if (!wish)
      throw (
        obstacle ?? new EdgetideError('unavailable', 'No name server listens.', 'Deploy a flow with a DNS balancer.')
      );
    const before = this.#vault.get(name);
    await this.#renewals.order(name, wish);
    const { issued, failure } = this.#vault.get(name);
    const status = this.status(name);
    if (status && issued !== before.issued) return status;
    if (failure && failure !== before.failure) {
      throw new EdgetideError('unavailable', `${name} got no new certificate.`, failure.problem);
    }
    throw new EdgetideError(
      'conflict',
      `The order was stopped, since ${name} or the orchestrator changed.`,
      'Try again.',
    );
  }

  /** Refuses a value that a service could not serve, and makes sure that the pair it may break is stored. */
  async beforeSecret(name: string, value: Buffer, now: number): Promise<void> {
    const users = this.#services()
      .filter(isSupplier)
      .filter((service) => tlsSecretsOf(service).includes(name));
    for (const service of users) checkNewSecret(service, name, value.toString(), this.#zone.zones, now);
    if (users.length > 0) await this.#vault.save();
  }

  /** Starts and stops orders, stores what is new, and tells of it. */
  review(): void {
    if (this.#isClosed) return;
    const now = this.#state.clock.now();
    const { leads, leader } = this.#state.leadership;
    if (leader) this.#vault.dropUnsaved();
    // With none to look after, the orders under way are stopped.
    const services = leads ? this.#services() : [];
    const kept = leads ? this.#vault.services() : [];
    for (const name of new Set([...kept, ...services.map(({ name }) => name)])) this.#tidy(name, now);
    const wishes = new Map<string, Wish>();
    for (const service of services) {
      const { wish } = this.#wishOf(service);
      if (wish) wishes.set(service.name, wish);
    }
    this.#renewals.review(wishes, now);
    void this.#save();
    this.#notices.tell(this.#sights(now));
  }

  async close(): Promise<void> {
    this.#isClosed = true;

    await this.#renewals.close();
    await this.#save();
  }

  #check(service: Service, now: number): (string | undefined)[] {
    const { zones } = this.#zone;
    const { secrets } = this.#state.catalogue;
    const names = namesServed(service, zones);
    if (isSupplier(service)) {
      const missing = namesMissing(leafOf(checkSupplied(service, secrets, zones, now)).leaf, names);
      const uncovered = `The certificate does not cover ${missing.join(' or ')}, so clients must use its \`hostnames\`.`;
      return [suppliedProblem(service, secrets, now), missing.length > 0 ? uncovered : undefined];
    }
    if (zones.length === 0)
      return ['No certificate is ordered until a name server listens. Deploy a flow with a DNS balancer.'];
    const outside = outsideZones(names, zones);
    if (outside) throw outside;
    return [obstacleTo(names, this.settings, this.#zone)?.message];
  }

  #service(name: string): Service | undefined {
    const entry = this.#state.catalogue.services.get(name);
    return entry && certifiedAs(entry);
  }

  #services(): Service[] {
    const all = [...this.#state.catalogue.services.values()].map(certifiedAs);
    return all.filter(({ tls }) => tls).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Neither, while no name server listens: that is every start's first moment, and the fleet's status tells of it. */
  #wishOf(service: Service): { wish?: Wish; obstacle?: EdgetideError } {
    const view = this.#zone;
    if (service.tls !== 'auto' || view.zones.length === 0) return {};
    const names = namesServed(service, view.zones);
    const obstacle =
      obstacleTo(names, this.settings, view) ??
      stagingObstacle(this.settings, this.#vault.get(service.name), this.#state.clock.now());
    return obstacle ? { obstacle } : { wish: wishFor(names, this.settings) };
  }

  #tidy(name: string, now: number): void {
    const { secrets } = this.#state.catalogue;
    const service = this.#service(name);
    const { issued, failure } = this.#vault.get(name);
    const isOver = (time = 0): boolean => service?.tls !== 'auto' && time < now;
    if (isOver(issued && leafOf(issued.pair).facts.notAfter)) this.#vault.change(name, { issued: undefined });
    if (isOver(failure && failure.at + failure.wait)) this.#vault.change(name, { failure: undefined });
    if (service && isSupplier(service)) {
      const { pair } = readSupplied(service, secrets);
      if (pair) this.#vault.change(name, { supplied: pair });
      return;
    }
    // After a change to `tls: auto`, the supplied one serves until an issued one is fit to.
    const wish = service && this.#wishOf(service).wish;
    if (!service?.tls || (wish && this.#renewals.holds(name, wish, now)))
      this.#vault.change(name, { supplied: undefined });
  }

  async #save(): Promise<void> {
    if (!this.#state.leadership.leads) return;
    try {
      await this.#vault.save();
      this.#isUnsaved = false;
    } catch (error) {
      if (!this.#isUnsaved) this.#state.events.fault(`Cannot store a certificate: ${messageOf(error)}`);
      this.#isUnsaved = true;
    }
  }

  #sights(now: number): Sight[] {
    return this.list(now).map((status) => ({ status, chain: this.keyPairOf(status.service)?.chain }));
  }
}
