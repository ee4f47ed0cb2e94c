import { bestFirst, type Candidate } from '../placement.ts';
import type { Estimate } from './estimate.ts';

/** One build that the goal may choose. */
export interface BuildOption {
  build: string;
  /** Its instances that count towards the target in force. */
  running: number;
  /** Its instances that could serve with no boot: warm, draining, or waiting to be replaced. */
  spare: number;
  /** The estimate where its instances are now or, if it has none, on a host that could take one. */
  estimate: Estimate;
  /** Its possible hosts: at least those that matter to placing the whole count. */
  hosts: readonly (Candidate & { estimate: Estimate })[];
  /** One of its starts has failed lately. */
  hasFailed?: boolean;
}

/** What one more instance of a build would cost. With no `host`, it is a spare one. */
export interface NextInstance extends Estimate {
  build: string;
  host?: string;
}

type Entry = Omit<BuildOption, 'hosts'> & { hosts: BuildOption['hosts'][number][] };

/** The counts of a choice as it is made, with the room that they leave. */
export class BuildCounts {
  readonly #entries: Entry[];
  readonly #core: string | undefined;

  constructor(options: readonly BuildOption[], core: string | undefined) {
    this.#entries = options.map((option) => ({ ...option, hosts: option.hosts.map((host) => ({ ...host })) }));
    this.#core = core;
  }

  /** The builds that have instances. */
  get present(): readonly BuildOption[] {
    return this.#entries.filter(({ running }) => running > 0);
  }

  get total(): number {
    return this.#entries.reduce((sum, { running }) => sum + running, 0);
  }

  count(build: string): number {
    return this.#entry(build).running;
  }

  /**
   * Returns the next instance of each build that has room, in the order of the options. A failed build is the last
   * resort.
   */
  nextOfEach(isAllowed: (build: string) => boolean, mayHaveFailed = true): NextInstance[] {
    const all = this.#entries.flatMap(({ build }) => (isAllowed(build) && this.nextOf(build)) || []);
    const sound = all.filter(({ build }) => !this.#entry(build).hasFailed);
    return sound.length === 0 && mayHaveFailed ? all : sound;
  }

  nextOf(build: string, isForCore = false): NextInstance | undefined {
    const { spare, estimate } = this.#entry(build);
    if (spare > 0) return { ...estimate, build };
    const host = this.#hostsInOrder(build, isForCore).find(({ room }) => room > 0);
    return host && { ...host.estimate, build, host: host.name };
  }

  /** Returns the hosts that would get the build's next instance if they had room, each with its reason. */
  passedOver(build: string): string[] {
    const hostOrder = this.#entry(build).spare > 0 ? [] : this.#hostsInOrder(build, false);
    const taker = hostOrder.findIndex(({ room }) => room > 0);
    return hostOrder.slice(0, taker < 0 ? undefined : taker).map(({ name, limit }) => `${name} ${limit}`);
  }

  take({ build, host }: Pick<NextInstance, 'build' | 'host'>): void {
    const taker = this.#entry(build);
    taker.running += 1;
    if (host === undefined) taker.spare -= 1;
    for (const entry of this.#entries) {
      const there = entry.hosts.find(({ name }) => name === host);
      if (!there) continue;
      there.total += 1;
      there.room -= 1;
      if (entry === taker) there.own += 1;
    }
  }

  /** Takes instances off a build's count. Their room is not freed, since they may serve until others are ready. */
  drop(build: string, count = 1): void {
    this.#entry(build).running -= count;
  }

  /**
   * Returns the build's hosts, best first. As in placement, the core comes last unless the instance is for its base.
   */
  #hostsInOrder(build: string, isForCore: boolean): Entry['hosts'] {
    const lateness = ({ name }: Candidate): number => Number((name === this.#core) !== isForCore);
    return this.#entry(build).hosts.sort((a, b) => lateness(a) - lateness(b) || bestFirst(a, b));
  }

  #entry(build: string): Entry {
    const entry = this.#entries.find((each) => each.build === build);
    if (!entry) throw new Error(`there is no option ${build}`);
    return entry;
  }
}
