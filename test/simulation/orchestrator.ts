import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { fleetStatus } from '../../fleet/api/status.ts';
import { Failover } from '../../fleet/ha/failover.ts';
import { SealingKey, writeKey } from '../../fleet/ha/replica/sealing-key.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { Fleet, modulesOf, openModules } from '../../fleet/index.ts';
import { createEma } from '../../lib/forecast/ema.ts';
import { topicOf } from '../../lib/model/events.ts';
import { DEFAULT_LEASE_SECONDS } from '../../lib/model/leadership.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { flowDecision } from '../../lib/optimizer/override.ts';
import { pause } from '../../lib/support/clock.ts';
import { Disk } from './disk.ts';
import { NameServer } from './name-server.ts';
import { type Connection, Process } from './network.ts';
import type { World } from './world.ts';

// All shorter than the defaults, so that a minute holds many decisions.
export const INTERVAL = 2;
export const TTL = 1;
const POLICY = { goal: 0.01, damping: { holdSeconds: 5, margin: 0.1 } };
const SEALING_KEY = new SealingKey();
const PREDICTOR = createEma(2);

/** A machine that runs the real fleet, with the loop of the shipped flow around it. */
export class Orchestrator {
  readonly name: string;
  readonly disk: Disk;
  /** These are of its present run. */
  process: Process | undefined;
  fleet: Fleet;
  dns: NameServer;
  /** By host, the event stream that it opened last. */
  streams: Map<string, Connection>;
  readonly #world: World;
  #isStopping = false;

  constructor(world: World, name: string) {
    this.name = name;
    this.#world = world;
    this.disk = new Disk(join(world.folder, name), () => world.trace.count('write refused by an orchestrator’s disk'));
    if (world.etcd) writeKey(this.disk.path, SEALING_KEY);
  }

  get leads(): boolean {
    return this.process !== undefined && !this.#isStopping && this.fleet.leadership.leads;
  }

  async start(): Promise<void> {
    if (this.process) return;
    const { clock, random, network, trace, invariants, hosts, etcd } = this.#world;
    network.poweredOff.delete(this.name);
    trace.note(this.name, 'starts');
    const process = new Process(this.name, clock);
    const dns = new NameServer((records) => invariants.published(this, records));
    const streams = new Map();
    const options = {
      clock: process.clock,
      ids: random,
      listen: async () => dns,
      inspectImage: async (image) => {
        await pause(random.between(1, 100), undefined, process.clock);
        return { resolved: resolved(image) };
      },
      connect: (access, sender) => {
        const host = hosts.find((each) => each.access.url === access.url);
        const transport = host.transportFrom(process, {
          onStream: (connection) => streams.set(host.name, connection),
          onCommand: (id, command) => invariants.commandSent(this, host, id, command),
        });
        return new AgentClient(access, undefined, sender, transport);
      },
    };
    const open = (election?) => openModules(this.disk.path, { ...options, election });
    const settings = { name: this.name, leaseSeconds: DEFAULT_LEASE_SECONDS, compacts: true };
    const failover =
      etcd && new Failover(this.disk.path, settings, open, { ...options, etcd: etcd.clientFor(process) });
    const fleet = new Fleet(failover?.modules ?? open(), failover);
    Object.assign(this, { process, fleet, dns, streams });
    modulesOf(fleet).state.interval = INTERVAL;
    fleet.subscribe((event) => this.#heard(event));
    if (this.#world.hasFlow) this.#runFlow(fleet);
    await fleet.listen('balancer', { ...DNS_DEFAULTS, ttl: TTL });
    failover?.flowsStarted({ flows: 'loop', interval: INTERVAL });
    // No client takes this URL, so a standby opens no socket to its leader, and answers DNS from its own table.
    await failover?.start({ url: `simulated:${this.name}` });
  }

  kill(): void {
    this.process?.end();
    this.disk.closeFiles();
    this.process = undefined;
    this.#isStopping = false;
  }

  /** As on SIGTERM. */
  async stop(): Promise<void> {
    if (!this.process || this.#isStopping) return;
    this.#isStopping = true;
    await this.fleet.close();
    this.kill();
  }

  /** What the fleet believes. The invariants judge its decisions by this, and this by what really runs. */
  viewOf(name: string) {
    const { catalogue, instances, targets, hosts } = modulesOf(this.fleet).state;
    const entry = catalogue.services.get(name);
    const reachable = instances.ofService(name).filter(({ host }) => hosts.get(host)?.state !== 'unreachable');
    return { entry, instances: reachable, target: entry && targets.of(entry.service) };
  }

  isOrdered(id: string): boolean {
    return modulesOf(this.fleet).state.instances.pendingFor(id) !== undefined;
  }

  /** The service's timeline at all sites together, from this orchestrator's own store. The newest action is first. */
  historyOf(service: string) {
    const { store, instances } = modulesOf(this.fleet).state;
    const [sites, ever] = [['default', 'north'], { from: 0, to: Number.MAX_SAFE_INTEGER }];
    const read = (table) => sites.flatMap((site) => store.cycles[table]({ service, site }, ever, -1));
    const current = sites.flatMap((site) => instances.currentSpans(service, site));
    return { actions: read('actions').sort((a, b) => b.time - a.time), spans: [...read('spans'), ...current] };
  }

  status() {
    return fleetStatus(modulesOf(this.fleet));
  }

  #heard(event): void {
    const note = (text) => this.#world.trace.note(this.name, text.replaceAll(this.#world.folder, ''));
    if (event.type === 'instance') this.#world.invariants.instanceChanged(this, event.instance);
    if (event.type === 'decision') this.#world.invariants.decided(this, event);
    if (event.type === 'service' && event.change === 'deleted')
      this.#world.invariants.decided(this, { ...event, after: 0 });
    if (event.type === 'host') note(`${event.host} is ${event.state}`);
    if (event.type === 'fault') note(`reports: ${event.message}`);
    if (event.type === 'leadership') {
      note(`is ${event.role}${event.epoch ? ` in epoch ${event.epoch}` : ''}. ${event.problem ?? ''}`);
      if (event.epoch > 1) this.#world.trace.count('change of leader');
    }
    if (event.type === 'decision' && event.before !== event.after)
      note(`${topicOf(event)} ${event.before} → ${event.after}: ${event.reason}`);
    if (event.type === 'rollout')
      note(`rollout of ${event.service} is ${event.state} at ${event.share}. ${event.reason ?? ''}`);
    if (event.type === 'rollout' && event.state !== 'running') this.#world.trace.count(`rollout ${event.state}`);
    if (event.type === 'wake' || event.type === 'burst') this.#world.trace.count(event.type);
  }

  /** Balancer, predictor, optimizer and operator, each a turn after the one before, as Node-RED passes messages. */
  #runFlow(fleet): void {
    const { clock } = this.process;
    const [averages, sizings] = [new Map(), new Map()];
    const forecastArrived = fleet.optimize('optimizer');
    const exists = ({ service, site }) => fleet.view.services.has(service) && fleet.view.sites().includes(site);
    const optimize = (subject, input) => {
      if (!exists(subject)) return;
      const topic = topicOf(subject);
      const { decision, state } = decide(sizings.get(topic), input, fleet.scalingInput(topic), POLICY, clock.now());
      sizings.set(topic, state);
      if (input.isLoad && decision.after === decision.before) return;
      clock.soon(() => {
        if (!exists(subject) || !fleet.leadership.leads) return;
        fleet.setTarget(flowDecision(decision.after, decision, fleet.scalingInput(topic), clock.now()));
      });
    };
    const predict = async (sample) => {
      const topic = topicOf(sample);
      averages.set(topic, PREDICTOR.observe(averages.get(topic) ?? PREDICTOR.start(), sample.demand));
      const { values } = await PREDICTOR.forecast(averages.get(topic), 1);
      forecastArrived(topic);
      optimize(sample, { payload: values[0] });
    };
    fleet.subscribe((event) => {
      if (event.type === 'sample') clock.soon(() => predict(event));
      if (event.type === 'burst') optimize(event, { burst: event.demand });
      if (event.type === 'load') optimize(event, { isLoad: true });
      if (event.type === 'leadership') sizings.clear();
    });
  }
}

function resolved(image: string) {
  const reference = `${image.split(':')[0]}@sha256:${createHash('sha256').update(image).digest('hex')}`;
  return { reference, kind: 'container', platforms: [{ architecture: 'amd64', size: 2 ** 20 }] };
}
