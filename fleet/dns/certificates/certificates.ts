import { isDeepStrictEqual } from 'node:util';
import type { CertificateStatus } from '../../../lib/model/certificate.ts';
import { EdgetideError, messageOf, refuseConflict } from '../../../lib/model/errors.ts';
import type { FleetEvent } from '../../../lib/model/events.ts';
import { type KeyPair, namesServed } from '../../../lib/model/ingress.ts';
import type { Service } from '../../../lib/model/service.ts';
import { certifiedAs, type State } from '../../state/index.ts';
import type { Zone } from '../zone/zone.ts';
import { obstacleTo, outsideZones, stagingObstacle } from './obstacles.ts';
import { leafOf, namesMissing } from './pem.ts';
import { type OrderSpec, orderSpecFor, Renewals } from './renewals.ts';
import { type AcmeSettings, parseAcmeSettings } from './settings.ts';
import { CertificateStore } from './store.ts';
import { checkNewSecret, checkSupplied, isSupplier, readSupplied, suppliedProblem, tlsSecretsOf } from './supplied.ts';

// Reviewing often, rather than setting a timer for each renewal, also catches a clock step or a changed zone.
const REVIEW_MS = 1000;

/** The certificate that each service with `tls` serves. */
export class Certificates {
  settings: AcmeSettings = parseAcmeSettings();
  readonly #state: State;
  readonly #zone: Zone;
  readonly #store: CertificateStore;
  readonly #renewals: Renewals;
  readonly #listeners = new Set<(service: string) => void>();
  /** By service, as of the last review. */
  #announced = new Map<string, { status: CertificateStatus; chain: string | undefined }>();
  #hasSaveFailed = false;
  #isClosed = false;

  constructor(state: State, zone: Zone) {
    const { catalogue, events, clock } = state;
    this.#state = state;
    this.#zone = zone;
    this.#store = new CertificateStore(catalogue.certificates);
    this.#renewals = new Renewals(state, zone, this.#store, () => this.review());
    // A certificate that was served before a restart is not announced again, but its problems are.
    for (const status of this.list()) {
      const chain = this.keyPairOf(status.service)?.chain;
      this.#announced.set(status.service, { chain, status: { ...status, state: 'valid', problem: undefined } });
    }
    clock.every(REVIEW_MS, () => this.review());
    for (const change of ['service', 'secrets', 'term'] as const) events.on(change, () => this.review());
  }

  /** Undefined for a service without `tls`, and until its first certificate has been issued. */
  keyPairOf(name: string): KeyPair | undefined {
    const { secrets } = this.#state.catalogue;
    const service = this.#service(name);
    if (!service?.tls) return undefined;
    const { issued, supplied } = this.#store.get(name);
    if (isSupplier(service)) return readSupplied(service, secrets).pair ?? supplied;
    return supplied ?? issued?.pair;
  }

  /** The listener is called when `keyPairOf` has a new answer. Returns the function that unsubscribes. */
  onChange(listener: (service: string) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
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
    const { spec, obstacle } = this.#orderFor(service);
    return { ...idle, source: 'auto', problem: obstacle?.message, ...(spec && this.#renewals.status(name, spec, now)) };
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
      refuseConflict(`${name} does not have \`tls: auto\`.`, remedy);
    }
    const { spec, obstacle } = this.#orderFor(service);
    if (obstacle) throw obstacle;
    if (!spec) throw new EdgetideError('unavailable', 'No name server listens.', 'Deploy a flow with a DNS balancer.');
    const before = this.#store.get(name);
    await this.#renewals.order(name, spec);
    const { issued, failure } = this.#store.get(name);
    const status = this.status(name);
    if (status && issued !== before.issued) return status;
    if (failure && failure !== before.failure) {
      throw new EdgetideError('unavailable', `${name} got no new certificate.`, failure.problem);
    }
    const problem = `The order was stopped, since ${name} or the orchestrator changed.`;
    refuseConflict(problem, 'Try again.');
  }

  /** Refuses a secret's value that a service could not serve, and first stores the key pair that it may break. */
  async beforeSecret(name: string, value: Buffer, now: number): Promise<void> {
    const suppliers = this.#services().filter(isSupplier);
    const users = suppliers.filter((service) => tlsSecretsOf(service).includes(name));
    for (const service of users) checkNewSecret(service, name, value.toString(), this.#zone.zones, now);
    if (users.length > 0) await this.#store.save();
  }

  /** Starts and stops orders, stores what is new, and announces changes. */
  review(): void {
    if (this.#isClosed) return;
    const now = this.#state.clock.now();
    const { leads, leader } = this.#state.leadership;
    if (leader) this.#store.dropUnsaved();
    // A standby reviews no service, which stops the orders under way.
    const services = leads ? this.#services() : [];
    const kept = leads ? this.#store.services() : [];
    for (const name of new Set([...kept, ...services.map(({ name }) => name)])) this.#updateStored(name, now);
    const wanted = new Map<string, OrderSpec>();
    for (const service of services) {
      const { spec } = this.#orderFor(service);
      if (spec) wanted.set(service.name, spec);
    }
    this.#renewals.review(wanted, now);
    void this.#save();
    this.#announceChanges(now);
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

  /**
   * Returns what to order, or what prevents it. While no name server listens, as at every start, it returns neither:
   * the fleet's status reports that.
   */
  #orderFor(service: Service): { spec?: OrderSpec; obstacle?: EdgetideError } {
    const { zones } = this.#zone;
    if (service.tls !== 'auto' || zones.length === 0) return {};
    const names = namesServed(service, zones);
    const [stored, now] = [this.#store.get(service.name), this.#state.clock.now()];
    const obstacle = obstacleTo(names, this.settings, this.#zone) ?? stagingObstacle(this.settings, stored, now);
    return obstacle ? { obstacle } : { spec: orderSpecFor(names, this.settings) };
  }

  #updateStored(name: string, now: number): void {
    const { secrets } = this.#state.catalogue;
    const service = this.#service(name);
    const { issued, failure } = this.#store.get(name);
    const isOver = (time = 0): boolean => service?.tls !== 'auto' && time < now;
    if (isOver(issued && leafOf(issued.pair).facts.notAfter)) this.#store.change(name, { issued: undefined });
    if (isOver(failure && failure.at + failure.wait)) this.#store.change(name, { failure: undefined });
    if (service && isSupplier(service)) {
      const { pair } = readSupplied(service, secrets);
      if (pair) this.#store.change(name, { supplied: pair });
      return;
    }
    // After a change to `tls: auto`, the supplied certificate is served until a valid one has been issued.
    const spec = service && this.#orderFor(service).spec;
    if (!service?.tls || (spec && this.#renewals.hasValid(name, spec, now)))
      this.#store.change(name, { supplied: undefined });
  }

  async #save(): Promise<void> {
    if (!this.#state.leadership.leads) return;
    try {
      await this.#store.save();
      this.#hasSaveFailed = false;
    } catch (error) {
      if (!this.#hasSaveFailed) this.#state.events.fault(`Cannot store a certificate: ${messageOf(error)}`);
      this.#hasSaveFailed = true;
    }
  }

  #announceChanges(now: number): void {
    const before = this.#announced;
    const after = new Map(
      this.list(now).map((status) => [status.service, { status, chain: this.keyPairOf(status.service)?.chain }]),
    );
    this.#announced = after;
    for (const service of new Set([...before.keys(), ...after.keys()])) {
      const [was, is] = [before.get(service), after.get(service)];
      if (was?.chain !== is?.chain) for (const listener of this.#listeners) listener(service);
      const change = is && changeBetween(was?.status, is.status);
      if (change) this.#state.events.announce({ type: 'certificate', change, ...is.status });
    }
  }
}

type Change = Extract<FleetEvent, { type: 'certificate' }>['change'];

/** Returns the change to announce between two reviews of a service's certificate, if any. */
function changeBetween(before: CertificateStatus | undefined, after: CertificateStatus): Change | undefined {
  if (after.serving && after.serving.serial !== before?.serving?.serial) return 'new';
  if (after.state === 'expired' && before?.state !== 'expired') return 'expired';
  if (after.problem === before?.problem && after.failures === (before?.failures ?? 0)) return undefined;
  return after.problem ? 'problem' : 'mended';
}
