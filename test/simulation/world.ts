import { mkdtempSync, rmSync } from 'node:fs';
import { Etcd } from './etcd.ts';
import { Host } from './host.ts';
import { Invariants } from './invariants.ts';
import { Network } from './network.ts';
import { Orchestrator } from './orchestrator.ts';
import type { Random } from './random.ts';
import { Trace } from './trace.ts';
import { VirtualClock } from './virtual-clock.ts';

/** The machines of one run. The seed chooses how many there are, and how large. */
export class World {
  /** In memory, where SQLite's syncs cost nothing. */
  readonly folder = mkdtempSync('/dev/shm/edgetide-simulation-');
  readonly clock = new VirtualClock();
  readonly trace = new Trace(this.clock);
  readonly invariants = new Invariants(this);
  readonly random: Random;
  readonly network: Network;
  readonly hosts: Host[];
  readonly orchestrators: Orchestrator[];
  /** Set where there are two orchestrators. */
  readonly etcd: Etcd | undefined;
  readonly hasSites: boolean;
  /** Without a flow, only commands set targets. */
  readonly hasFlow: boolean;

  constructor(
    random: Random,
    given: { room?: number[]; hasSites?: boolean; hasEtcd?: boolean; hasFlow?: boolean } = {},
  ) {
    this.random = random;
    this.hasFlow = given.hasFlow ?? true;
    this.network = new Network(this.clock, random.fork(), this.trace);
    this.hasSites = given.hasSites ?? random.chance(0.3);
    this.etcd = (given.hasEtcd ?? random.chance(0.35)) ? new Etcd(this.network) : undefined;
    this.orchestrators = (this.etcd ? ['orch-1', 'orch-2'] : ['orch']).map((name) => new Orchestrator(this, name));
    // Together they have room for every service at its maximum, and for one more instance, which a rollout needs.
    const room =
      given.room ??
      random.pick([
        [4, 3, 3],
        [5, 5],
        [8, 4, 2],
        [10, 10],
      ]);
    // The subnets are small, so that addresses are used again.
    this.hosts = room.map((most, at) => new Host(this, `host-${'abc'[at]}`, `10.0.${at}.0/28`, most));
    this.trace.note('world', `has hosts with room for ${room.join(', ')}${this.hasSites ? ', and two sites' : ''}`);
  }

  /** The one that leads in the highest epoch. For a moment, another may still believe that it does. */
  get leader(): Orchestrator | undefined {
    return this.orchestrators
      .filter(({ leads }) => leads)
      .sort((a, b) => b.fleet.leadership.epoch - a.fleet.leadership.epoch)[0];
  }

  close(): void {
    for (const { disk } of [...this.hosts, ...this.orchestrators]) disk.unmount();
    rmSync(this.folder, { recursive: true });
  }
}
