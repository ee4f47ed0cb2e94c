import { EdgetideError } from '../../lib/model/errors.ts';
import type { Random } from './random.ts';
import { FLAWS } from './runtime.ts';
import type { World } from './world.ts';

export const SERVICES = ['web', 'api', 'db'];
/** The requests a second that an instance of each build serves. */
export const CAPACITIES = { blue: 10, green: 20 };
const STATELESS = ['web', 'api'];

/** The fleet's owner, who gives it commands through its API, and its clients. */
export class Owner {
  /** By service and site, in requests a second. */
  readonly demand = Object.fromEntries(SERVICES.map((name) => [name, { default: 0, north: 0 }]));
  /** By service, the versions that the fleet may have: the last that it confirmed, and later ones whose fate is unknown. */
  readonly versions = new Map<string, (string | undefined)[]>(SERVICES.map((name) => [name, [undefined]]));
  /** By subject, the process that has yet to answer a command about it. */
  readonly #waiting = new Map();
  readonly #world: World;
  readonly #random: Random;
  #version = 0;

  constructor(world: World, random: Random) {
    this.#world = world;
    this.#random = random;
  }

  /** What the owner may do at any time. Those that are listed twice are the more likely. */
  get actions(): (() => unknown)[] {
    const random = this.#random;
    const [service, host] = [() => random.pick(SERVICES), () => random.pick(this.#world.hosts).name];
    const call = (method, ...values) => this.call(method, ...values);
    const apply = () => this.apply(service(), random.chance(0.3) ? random.pick(FLAWS) : undefined);
    const changeDemand = () => this.changeDemand(service());
    const siteActions = [
      () => call('moveHost', host(), random.pick(['default', 'north'])),
      () => (random.chance(0.3) ? this.#removeSite() : this.addSite()),
    ];
    return [
      ...[apply, apply, apply, changeDemand, changeDemand, changeDemand],
      () => call('swap', random.pick(STATELESS), random.pick(['blue', 'green'])),
      () => random.chance(0.5) && this.#change(service(), undefined, 'deleteService'),
      () => this.setSecret(),
      () => call('scale', service(), random.between(0, 5)),
      () =>
        random.chance(0.4)
          ? call('hold', service(), { kind: 'pinned', count: random.between(1, 3) })
          : call('resume', service()),
      () => call('drainHost', host(), random.chance(0.6), random.chance(0.5)),
      () => (random.chance(0.5) ? call('removeHost', host()) : call('addHost', random.pick(this.#world.hosts).access)),
      () =>
        random.chance(0.7) ? call('moveService', 'db', { host: host(), copy: true }) : call('deleteVolumes', 'db'),
      ...(this.#world.hasSites ? siteActions : []),
    ];
  }

  get isWaiting(): boolean {
    return this.#waiting.values().some((process) => process.isAlive);
  }

  addSite(): Promise<unknown> {
    return this.call('setSite', 'north', { networks: ['192.0.2.0/24'] });
  }

  setSecret(): Promise<unknown> {
    return this.call('setSecret', 'password', Buffer.from(this.#random.hex(4)));
  }

  changeDemand(service: string): void {
    const site = this.#world.hasSites ? this.#random.pick(['default', 'north']) : 'default';
    this.demand[service][site] = this.#random.pick([0, 0, 4, 8, 16, 26, 36, 60]);
    this.#world.trace.note('clients', `of ${service} at ${site} make ${this.demand[service][site]} requests a second`);
  }

  apply(name: string, flaw?: string): Promise<unknown> {
    const random = this.#random;
    const version = String(++this.#version);
    const image = `registry.invalid/${name}:${random.between(1, 2)}`;
    const learns = random.chance(0.2);
    const capacityOf = (build) => (learns ? undefined : `${CAPACITIES[build]}/s`);
    const common = {
      name,
      port: 8080,
      capacity: capacityOf('blue'),
      startTimeout: 3,
      drainTimeout: 2,
      restartAfter: random.pick([5, 12]),
      env: {
        VERSION: version,
        ...(flaw && { FLAW: flaw }),
        ...(random.chance(0.5) && { PASSWORD: { secret: 'password' } }),
      },
      builds: {
        blue: { runtime: 'docker', image },
        green: { runtime: 'docker', image, capacity: capacityOf('green') },
      },
    };
    const min = random.pick([0, 1, 1, 2]);
    const stopsFirst = random.chance(0.1);
    const own = STATELESS.includes(name)
      ? {
          use: random.pick(['blue', 'blue', 'green', { blue: 70, green: 30 }]),
          replicas: { min, max: 4, idle: 6, warm: stopsFirst ? 0 : random.pick([0, 0, 1]) },
          rollout: { stepTime: 1, ...(stopsFirst && { order: 'stop-first' }) },
        }
      : { volumes: ['data:/data'], replicas: { min: Math.min(min, 1), idle: 6 }, rollout: { stepTime: 3 } };
    if (flaw) this.#world.trace.count('bad release');
    const summary = JSON.stringify({ version, flaw, learns, ...own, secret: 'PASSWORD' in common.env });
    return this.#change(name, version, 'apply', { ...common, ...own }, summary);
  }

  /** Sends every client's lookups to each name server, and its connections to the addresses that one gives. */
  visit(milliseconds: number): void {
    const { orchestrators, hosts, clock } = this.#world;
    const servers = orchestrators.flatMap(({ process, dns }) => (process ? dns : []));
    for (const service of SERVICES) {
      for (const [site, rate] of Object.entries(this.demand[service])) {
        const count = (rate * milliseconds) / 1000;
        const [answers = []] = count > 0 ? servers.map((dns) => dns.lookUp(service, site, count)) : [];
        for (const [address, share] of answers) {
          const container = hosts.map(({ runtime }) => runtime.at(address)).find(Boolean);
          if (container)
            Object.assign(container, { accepted: container.accepted + count * share, usedAt: clock.monotonic() });
        }
      }
    }
  }

  /** Calls a method of the API's client on the leader. Resolves to the error, if the command is refused. */
  call(method: string, ...values): Promise<EdgetideError | undefined> {
    const shown = values.map((value) => (Buffer.isBuffer(value) ? value : (value?.name ?? JSON.stringify(value))));
    return this.#send(`${method} ${shown[0]}`, `${method} ${shown.join(' ')}`, method, values);
  }

  async #removeSite(): Promise<void> {
    for (const { name } of this.#world.hosts) await this.call('moveHost', name, 'default');
    await this.call('deleteSite', 'north');
  }

  async #change(
    name: string,
    version: string | undefined,
    method: string,
    body: unknown = name,
    summary = '',
  ): Promise<void> {
    if (this.#waiting.get(name)?.isAlive || !this.#world.leader) return;
    this.versions.get(name).push(version);
    const error = await this.#send(name, `${method} ${name} ${summary}`, method, [body]);
    if (!error) this.versions.set(name, [version]);
    else if (error.kind !== 'unavailable') this.versions.get(name).pop();
  }

  async #send(subject: string, text: string, method: string, values: unknown[]): Promise<EdgetideError | undefined> {
    const { leader, trace, folder } = this.#world;
    if (!leader || this.#waiting.get(subject)?.isAlive) return new EdgetideError('unavailable', 'Not sent.', '');
    trace.note('owner', `asks ${leader.name}: ${text}`);
    this.#waiting.set(subject, leader.process);
    try {
      this.#world.invariants.answered(method, await leader.fleet.client()[method](...values));
      trace.count(`command ${method}`);
      return undefined;
    } catch (error) {
      if (!(error instanceof EdgetideError)) throw error;
      trace.note('owner', `is refused ${method}: ${error.problem.replaceAll(folder, '')}`);
      return error;
    } finally {
      this.#waiting.delete(subject);
    }
  }
}
