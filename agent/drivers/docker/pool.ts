import type Docker from 'dockerode';
import { Repeater } from '../../../lib/support/repeater.ts';
import type { DriverContext, Launch, SparePlan } from '../driver.ts';
import { unless } from '../shared.ts';
import { isHostKernelRuntime, removeContainer, waitForExit } from './container.ts';
import { type Engine, engineMessage } from './engine.ts';
import { holderProgram, importHolderImage, removeHolderImage } from './holder-image.ts';
import { dnsDigest, findHolders, holderName, holderOptions } from './holders.ts';
import type { AgentNetwork } from './network.ts';

// A refill waits until starts have been quiet for this long, so as not to slow them.
const QUIET_MS = 500;
// This is how soon the end of a quarantine, or a change of the host's resolvers, is noticed.
const CHECK_EVERY_MS = 5000;
const LONGEST_BACK_OFF_MS = 60_000;
const FAILURES_BEFORE_WARNING = 4;

interface Holder {
  address: string;
  /** Its name stands in until Docker has given it an ID. */
  container: Docker.Container;
  /** Absent unless it runs, and so is fit to be joined. */
  dns?: string;
  /** Resolves if it ends by itself. */
  lost: PromiseWithResolvers<void>;
  watch: AbortController;
}

/**
 * Keeps spare holders, since setting up a network is most of a container's start. A spare reserves nothing: its address
 * stays free, and whichever instance is given that address joins the spare or removes it.
 */
export class NetworkPool {
  readonly #docker: Docker;
  readonly #context: DriverContext;
  readonly #network: AgentNetwork;
  readonly #program: Buffer | undefined;
  #size: number;
  /** By address. */
  readonly #spares = new Map<string, Holder>();
  /** By instance. */
  readonly #taken = new Map<string, Holder>();
  readonly #repeater = new Repeater(
    () => this.#step(),
    () => this.#pauseMs,
  );
  #plan: SparePlan | undefined;
  /** The one spare that is being made or removed. */
  #change: { address: string; done: Promise<unknown> } | undefined;
  #pauseMs = 0;
  #failures = 0;
  #startsInFlight = 0;
  #quiet: NodeJS.Timeout | undefined;

  constructor({ docker, architecture }: Engine, context: DriverContext, network: AgentNetwork, size: number) {
    this.#docker = docker;
    this.#context = context;
    this.#network = network;
    this.#program = holderProgram(architecture);
    this.#size = size;
  }

  /** Takes over the holders from before a restart. It must run before any instance starts or is removed. */
  async adopt(): Promise<void> {
    const free = new Set(this.#context.nextAddresses?.(this.#network.subnet));
    for (const { id, address, dns, isUp, tenant } of await findHolders(this.#docker, this.#context.agentId)) {
      const holder = this.#holderAt(address, id);
      if (tenant) this.#taken.set(tenant.id, holder);
      else this.#spares.set(address, holder);
      // One whose address is not free may have served an instance that has since been removed from Docker.
      if (isUp && (tenant || free.has(address))) this.#watch(holder, dns);
      else holder.lost.resolve();
    }
  }

  keep(plan: SparePlan): void {
    this.#plan = plan;
    this.#refillWhenQuiet();
  }

  /** The addresses at which an instance would find a spare. */
  get addresses(): string[] {
    return [...this.#spares.values()].flatMap(({ address, dns }) => (dns ? address : []));
  }

  /** Runs an instance's start, with the ID of the holder to join, or with none if it must make its own network. */
  async lend(launch: Launch, start: (holder?: string) => Promise<void>, undo: () => Promise<void>): Promise<void> {
    this.#startsInFlight++;
    try {
      const holder = await this.#take(launch);
      if (holder) {
        try {
          return await start(holder.container.id);
        } catch (error) {
          if ((await unless([404], holder.container.inspect()))?.State.Running) throw error;
          // The spare had ended unnoticed, which is no fault of the instance's.
          await undo();
        }
      }
      await this.release(launch.id);
      await start();
    } finally {
      this.#startsInFlight--;
      this.#refillWhenQuiet();
    }
  }

  /** Resolves if the instance's holder ends, which takes the instance off the network. */
  lost(id: string): Promise<void> {
    return this.#taken.get(id)?.lost.promise ?? new Promise(() => {});
  }

  isCutOff(id: string): boolean {
    return this.#taken.has(id) && !this.#taken.get(id)?.dns;
  }

  /** Removes an instance's holder. None serves twice, since an instance can leave files and sockets in it. */
  async release(id: string): Promise<void> {
    const holder = this.#taken.get(id);
    if (!holder) return;
    await this.#remove(holder);
    this.#taken.delete(id);
  }

  async close(removeSpares: boolean): Promise<void> {
    this.#plan = undefined;
    clearTimeout(this.#quiet);
    const stopped = this.#repeater.stop();
    // A restart does not wait for Docker. The next agent adopts or removes a holder that was being made.
    if (removeSpares) await stopped;
    for (const { watch } of [...this.#spares.values(), ...this.#taken.values()]) watch.abort();
    if (!removeSpares) return;
    await Promise.all([...this.#spares.values()].map((spare) => this.#discard(spare)))
      .then(() => removeHolderImage(this.#docker))
      .catch((error: unknown) => this.#context.warn(`Spare networks are left in Docker: ${engineMessage(error)}.`));
  }

  /** Makes the spare at the instance's address its own, and returns it if the instance can join it. */
  async #take({ id, address, spec, resolver }: Launch): Promise<Holder | undefined> {
    if (this.#change?.address === address) await this.#change.done;
    const holder = this.#spares.get(address);
    if (!holder) return undefined;
    this.#spares.delete(address);
    this.#taken.set(id, holder);
    return spec.ociRuntime === undefined && holder.dns === dnsDigest(resolver) ? holder : undefined;
  }

  #refillWhenQuiet(): void {
    clearTimeout(this.#quiet);
    if (!this.#plan) return;
    this.#quiet = setTimeout(() => {
      this.#quiet = undefined;
      void this.#repeater.runSoon();
    }, QUIET_MS).unref();
  }

  /** Makes or removes at most one spare. */
  async #step(): Promise<void> {
    this.#pauseMs = CHECK_EVERY_MS;
    if (!this.#plan || this.#quiet || this.#startsInFlight > 0) return;
    const change = this.#nextChange(this.#plan);
    if (!change) return;
    this.#change = { address: change.address, done: Promise.allSettled([change.done]) };
    try {
      await change.done;
      [this.#pauseMs, this.#failures] = [0, change.isRefill ? 0 : this.#failures];
    } catch (error) {
      this.#pauseMs = Math.min(QUIET_MS * 2 ** ++this.#failures, LONGEST_BACK_OFF_MS);
      if (this.#failures !== FAILURES_BEFORE_WARNING) return;
      this.#context.warn(`Containers start more slowly, since no spare network can be made: ${engineMessage(error)}.`);
    } finally {
      this.#change = undefined;
    }
  }

  #nextChange(plan: SparePlan): { address: string; done: Promise<void>; isRefill?: true } | undefined {
    const resolver = plan.resolver();
    const dns = dnsDigest(resolver);
    const free = plan.addresses();
    // A spare that is not among these waits for an instance that has its address, and is still pulling.
    const ready = free.flatMap((address) => this.#spares.get(address) ?? []);
    const unwanted = [...this.#spares.values()].find((spare) => spare.dns !== dns) ?? ready[this.#size];
    if (unwanted) return { address: unwanted.address, done: this.#discard(unwanted) };
    const address = free.find((each) => !this.#spares.has(each));
    // A network that must be made again has to fall empty.
    const { problem, warning } = this.#network;
    if (!address || !this.#program || ready.length >= this.#size || problem || warning) return undefined;
    return { address, done: this.#make({ address, resolver }, dns, this.#program), isRefill: true };
  }

  async #make(place: Pick<Launch, 'address' | 'resolver'>, dns: string, program: Buffer): Promise<void> {
    const { agentId } = this.#context;
    // Two sandboxes cannot share a network.
    if (!isHostKernelRuntime((await this.#docker.info()).DefaultRuntime)) {
      this.#size = 0;
      return;
    }
    await importHolderImage(this.#docker, program);
    if (!this.#plan) return;
    // It is noted first, so that whatever a failure leaves is removed like any unfit spare.
    const holder = this.#holderAt(place.address, holderName(place.address, agentId));
    this.#spares.set(place.address, holder);
    await this.#network.join(async () => {
      holder.container = await this.#docker.createContainer(holderOptions(place, agentId));
      if (!this.#plan) return;
      await holder.container.start();
      this.#watch(holder, dns);
    });
  }

  #holderAt(address: string, idOrName: string): Holder {
    const container = this.#docker.getContainer(idOrName);
    return { address, container, lost: Promise.withResolvers(), watch: new AbortController() };
  }

  #watch(holder: Holder, dns: string): void {
    holder.dns = dns;
    const { signal } = holder.watch;
    const onEnd = (): void => {
      if (signal.aborted) return;
      holder.dns = undefined;
      holder.lost.resolve();
      this.#refillWhenQuiet();
    };
    waitForExit(holder.container, signal).then(onEnd, onEnd);
  }

  async #discard(spare: Holder): Promise<void> {
    await this.#remove(spare);
    this.#spares.delete(spare.address);
  }

  #remove(holder: Holder): Promise<void> {
    holder.dns = undefined;
    holder.watch.abort();
    return removeContainer(holder.container);
  }
}
