import { z } from 'zod';
import { refuseConflict } from '../../lib/model/errors.ts';
import type { AgentStore } from '../state.ts';
import { bootId } from '../system/procfs.ts';
import { listInterfaces, runProgram } from '../system/program.ts';
import type { Rule } from './shaping-rules.ts';

const HOOKS = { repository: 'ingress', clients: 'egress' } as const;
type Link = keyof typeof HOOKS;

/** These mark our filters. Each protocol needs its own, and u32 mixes up both hooks' filters if they share one. */
const PREFERENCES = { repository: { ip: '7104', ipv6: '7106' }, clients: { ip: '7114', ipv6: '7116' } };
const OWN_PREFERENCES = Object.values(PREFERENCES).flatMap(Object.values);
// A burst covers a late timer, and the queue is that of an ordinary router.
const BURST_SECONDS = 0.01;
const QUEUE = { seconds: 0.05, leastBytes: 65_536 };

/** The note is written before each change, so that the next start can undo it. A reboot undoes everything by itself. */
const noteSchema = z.object({ format: z.literal(1), boot: z.string(), devices: z.array(z.string()) });

const tc = (...args: string[]): Promise<string> => runProgram('tc', args);

/**
 * Each limit is a token bucket on an ifb device of our own, to which filters on a clsact qdisc divert packets. So an
 * interface's root qdisc is never touched, other traffic never waits, and what is received can be queued at all.
 */
export class TrafficControl {
  readonly #store: AgentStore;
  readonly #rates = new Map<Link, string>();
  readonly #rules = new Set<string>();

  constructor(store: AgentStore) {
    this.#store = store;
  }

  /** Changes only what differs, so traffic flows on. Rules are added to those that it has. `mtu` is their largest. */
  async limit(link: Link, mbits: number, rules: readonly Rule[], mtu: number): Promise<void> {
    const ifb = this.#ifbOf(link);
    if (!this.#rates.has(link)) {
      this.#write(this.#hookedDevices());
      await runProgram('ip', ['link', 'add', 'name', ifb, 'up', 'type', 'ifb']);
    }
    const bytesPerSecond = (mbits * 1e6) / 8;
    const burst = Math.round(Math.max(bytesPerSecond * BURST_SECONDS, 2 * mtu));
    const limit = Math.round(Math.max(bytesPerSecond * QUEUE.seconds, QUEUE.leastBytes)) + burst;
    const rate = `rate ${Math.round(mbits * 1e6)}bit burst ${burst} limit ${limit}`;
    if (this.#rates.get(link) !== rate) await tc(...`qdisc replace dev ${ifb} root handle 1: tbf ${rate}`.split(' '));
    this.#rates.set(link, rate);
    for (const rule of rules) await this.#divert(link, rule);
  }

  /** Removes all limits, including those that an earlier agent left. After a failure it can be called again. */
  async undo(): Promise<void> {
    if (!this.#store.facts.get('shaping')) return;
    this.#rates.clear();
    this.#rules.clear();
    const present = (await listInterfaces()).map(({ ifname }) => ifname);
    // Filters first: one that leads to a device that has gone drops its packets.
    for (const device of this.#hookedDevices()) if (present.includes(device)) await unhook(device);
    for (const ifb of [this.#ifbOf('repository'), this.#ifbOf('clients')]) {
      if (present.includes(ifb)) await runProgram('ip', ['link', 'delete', 'dev', ifb]);
    }
    this.#store.facts.delete('shaping');
  }

  async #divert(link: Link, { device, source, port }: Rule): Promise<void> {
    const key = `${link} ${device} ${source} ${port}`;
    if (this.#rules.has(key)) return;
    await this.#hook(device);
    const [protocol, header] = source.includes(':') ? (['ipv6', 'ip6'] as const) : (['ip', 'ip'] as const);
    const ofPort = port === undefined ? '' : ` match ${header} protocol 6 0xff match ${header} sport ${port} 0xffff`;
    const filter = `protocol ${protocol} pref ${PREFERENCES[link][protocol]} u32 match ${header} src ${source}${ofPort}`;
    const action = `action mirred egress redirect dev ${this.#ifbOf(link)}`;
    await tc('filter', 'add', 'dev', device, HOOKS[link], ...`${filter} ${action}`.split(' '));
    this.#rules.add(key);
  }

  async #hook(device: string): Promise<void> {
    const hooked = this.#hookedDevices();
    if (hooked.includes(device)) return;
    const foreign = await hookOn(device);
    if (foreign) {
      const problem = `The interface ${device} already has someone else’s ${foreign} qdisc, which shaping would replace.`;
      const remedy = `If nothing needs it, remove it with \`tc qdisc del dev ${device} ${foreign}\`.`;
      refuseConflict(problem, remedy);
    }
    this.#write([...hooked, device]);
    await tc('qdisc', 'add', 'dev', device, 'clsact').catch((error: unknown) => {
      this.#write(hooked);
      throw error;
    });
  }

  #hookedDevices(): string[] {
    const note = noteSchema.safeParse(JSON.parse(this.#store.facts.get('shaping') ?? '{}')).data;
    return note?.boot === bootId() ? note.devices : [];
  }

  #write(devices: string[]): void {
    this.#store.facts.set('shaping', JSON.stringify({ format: 1, boot: bootId(), devices }));
  }

  /** An interface's name has at most 15 characters. */
  #ifbOf(link: Link): string {
    return `et-${this.#store.agentId}-${link === 'repository' ? 'in' : 'out'}`;
  }
}

/** Returns the interface's clsact or ingress qdisc. It has room for only one of the two. */
async function hookOn(device: string): Promise<string | undefined> {
  return /^qdisc (clsact|ingress) /m.exec(await tc('qdisc', 'show', 'dev', device))?.[1];
}

/** The qdisc stays if someone else has put a filter on it meanwhile. */
async function unhook(device: string): Promise<void> {
  if ((await hookOn(device)) !== 'clsact') return;
  let isShared = false;
  for (const hook of Object.values(HOOKS)) {
    const listing = await tc('filter', 'show', 'dev', device, hook);
    for (const preference of new Set(listing.match(/(?<= pref )\d+/g))) {
      if (OWN_PREFERENCES.includes(preference)) await tc('filter', 'del', 'dev', device, hook, 'pref', preference);
      else isShared = true;
    }
  }
  if (!isShared) await tc('qdisc', 'del', 'dev', device, 'clsact');
}
