import type { Connections } from './agent-wire.ts';
import type { CertificateStatus } from './certificate.ts';
import type { Decision } from './decision.ts';
import type { Advice, Counts, DemandUnit } from './demand.ts';
import type { Sample } from './events.ts';
import type { Hold } from './hold.ts';
import type { Host, Usage } from './host.ts';
import type { ResolvedImage } from './image.ts';
import type { Deploy, Instance } from './instance.ts';
import type { LeadershipStatus } from './leadership.ts';
import type { FollowerStatus } from './name-servers.ts';
import type { PullAheadStatus } from './pull-ahead.ts';
import type { Rollout } from './rollout.ts';
import type { Service } from './service.ts';
import type { ServiceAtSite, SiteStatus } from './site.ts';
import type { Stateful } from './volume.ts';

/** The version of the orchestrator's HTTP API is in every path. */
export const API = '/api/v1';
export const DEFAULT_PORT = 1880;

export interface InstanceStatus extends Omit<Instance, 'address'> {
  /** Null before it has one, and after it has given it up. */
  address: string | null;
  usage?: Usage;
  /** `opened`, `requests` and `errors` are totals since the orchestrator last reached its host. */
  connections?: Connections;
  /** It serves until its replacement is ready. */
  outgoing: boolean;
}

export interface ServiceStatus {
  name: string;
  revision: number;
  port: number;
  desired: number;
  /** It is at zero until a lookup wakes it. */
  asleep: boolean;
  /** Counts have stopped arriving, so `desired` is being held. */
  stale: boolean;
  /** Present while automatic scaling is off. */
  hold?: Hold;
  /** It is held, or at its maximum, and the last interval's demand was more than that many serve. */
  outgrown?: boolean;
  /** Of its demand and capacity. `mixed` is requests on some hosts and connections on others. */
  unit: DemandUnit;
  /** The capacity that measurements suggest for each build in use. Absent unless clients are counted at the instances. */
  advice?: Advice[];
  /** Of the last interval, unless it was a gap. */
  counts?: Counts;
  /** With sites, that of the one which wants the most. */
  decision?: Decision;
  /** Absent in a fleet without sites. */
  sites?: ServiceAtSite[];
  /** Why fewer instances run than desired. */
  problem?: string;
  /** Absent if no host is to hold an image of it. */
  pullAhead?: PullAheadStatus;
  /** The latest change of what it runs. */
  rollout?: Rollout;
  /** Present if it writes a volume of its own. */
  stateful?: Stateful;
  /** Absent without `tls`. */
  certificate?: CertificateStatus;
  instances: InstanceStatus[];
}

export interface NameServerStatus {
  zone: string;
  address: string;
  port: number;
  ttl: number;
}

export interface Status {
  /** Why nothing is being decided: no orchestrator leads, or the flows are not running. */
  problem?: string;
  /** What needs its owner, though the fleet goes on. Each is a cause and its remedy. */
  warnings?: string[];
  /** Absent without etcd. */
  leadership?: LeadershipStatus;
  /** In seconds. */
  interval: number;
  nameServers: NameServerStatus[];
  /** The name servers in other processes; absent while there is none. */
  followers?: FollowerStatus[];
  /** Absent while there is only `default`. */
  sites?: SiteStatus[];
  services: ServiceStatus[];
  hosts: (Host & { instances: number })[];
}

export interface Applied {
  service: Service;
  revision: number;
  changed: boolean;
  /** What each build's tag was resolved to. */
  images?: Record<string, ResolvedImage>;
  /** Present if it writes a volume of its own. */
  stateful?: Stateful;
  warnings: string[];
}

export interface History {
  samples: Sample[];
  decisions: Decision[];
  deploys: Deploy[];
}
