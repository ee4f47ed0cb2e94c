import type { Command } from '../../lib/model/agent-wire.ts';
import type { HostAccess } from '../../lib/model/host.ts';
import type { ResolvedImage } from '../../lib/model/image.ts';
import type { KeyPair } from '../../lib/model/ingress.ts';
import type { Instance } from '../../lib/model/instance.ts';
import type { BusyMeasure, Measure } from '../../lib/model/profile.ts';
import type { Rollout } from '../../lib/model/rollout.ts';
import type { Runtime } from '../../lib/model/runtimes.ts';
import type { Service } from '../../lib/model/service.ts';

// The values that the store keeps as JSON. A change to one of them is a change of format.

export interface ServiceEntry {
  service: Service;
  revision: number;
  /** By build: what its tag meant when the service was applied. */
  images?: Record<string, ResolvedImage>;
  /** The version of each secret that it names. */
  secrets?: Record<string, string>;
  rollout?: StoredRollout;
}

export interface StoredRollout extends Rollout {
  /** What ran before. It is kept until the rollout is done, and is what runs after a rollback. */
  base?: Omit<ServiceEntry, 'rollout'>;
  /** The share that new instances are being started for. `share` follows once they are ready. */
  aim: number;
  /** The rollout leads back to its own base or to `lastGood`, which have nothing to prove. */
  isReturn?: boolean;
  /** The releases that ran before the last rollout that was done. Going back to them takes no steps. */
  lastGood?: string;
  /** The releases that become `lastGood` once this rollout is done. */
  replaces?: string;
  /**
   * Failed starts in a row. Instances that were starting beside the last one are `excused`, since they are no retry.
   */
  failedStarts?: number;
  excused?: string[];
}

export interface SecretEntry {
  base64: string;
  version: string;
  changedAt: number;
  /** By version, the earlier values that a revision in use was made with. */
  earlier?: Record<string, string>;
}

export interface HostEntry extends HostAccess {
  name: string;
  leaving: boolean;
  draining?: boolean;
  /** The host's agent ends with this process, so the next process must not expect it or its instances. */
  transient?: boolean;
  /**
   * After a restore, the instances that are not removed until the owner agrees. The list is `except` until the host
   * reports.
   */
  spared?: { except: string[] } | { only: string[] };
}

export interface InstanceEntry {
  /** What the agent last said. Version 0 stands in for an instance that it has not yet heard of. */
  reported: Instance;
  /** Sent, or about to be, and not yet seen in a report. */
  pending?: Command;
  /** When the instance entered its present stage. */
  since?: number;
}

/** Where one instance of a stateful service runs. */
export interface Writer {
  host: string;
  /** Tells the machine from another that is added under its name. Absent until its agent has been heard. */
  agentId?: string;
}

export interface StoredVolume {
  source: string;
  host: string;
  /** A move has left this copy behind, or has not finished filling it. */
  isOld?: true;
}

/** Where a service's data is. The record outlives the service, as the data does. */
export interface VolumeRecord {
  /** There is one writer, unless several were already running when the service became stateful. */
  writers: Writer[];
  /** The volumes that have been written and not deleted, with the copies that moves leave behind. */
  volumes: StoredVolume[];
  /**
   * Another host on which the service was found running. Nothing starts until the owner says which has the right data.
   */
  rival?: string;
}

/** By service. */
export interface CertificateEntry {
  /**
   * The certificate outlives its service until it expires, since authorities limit how often they issue for the same
   * names.
   */
  issued?: { pair: KeyPair; directory: string; names: string[]; obtainedAt: number };
  /** The last pair that the service's secrets made, which serves while they are half replaced. */
  supplied?: KeyPair;
  /** A failure counts only while the same certificate is wanted: `wish` is a digest of the names and settings. */
  failure?: OrderFailures & { wish: string; problem: string };
}

/** By directory URL. */
export interface AcmeAccount {
  key: string;
}

/** Failed orders for a certificate. Times are Unix milliseconds. */
export interface OrderFailures {
  /** Failures in a row. */
  count: number;
  at: number;
  wait: number;
}

/** What a profile is of. No name goes into its keys, so services that run the same thing share what is learned. */
export interface ProfileKey {
  /** For the image, or else the command. */
  program: string;
  /** For the rest that can change its figures, such as its variables and limits. */
  setup: string;
  /** Latencies can be compared only if they are of one kind of probe. */
  probe: string;
  runtime: Runtime;
  runs: string;
  measuredAs: string;
}

export interface ProfileRecord extends ProfileKey {
  kind: string;
  updatedAt: number;
  samples: Partial<Record<Measure | BusyMeasure, number[]>>;
}

export type Pull = readonly [bytes: number, ms: number];

export interface HostNote {
  /** Another agent under the same name is another machine. */
  agentId: string;
  pulls: Pull[];
  /** The images that the host has run, the latest last. */
  images: string[];
}
