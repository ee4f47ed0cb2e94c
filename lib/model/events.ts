import type { z } from 'zod';
import type { CertificateStatus } from './certificate.ts';
import type { Decision } from './decision.ts';
import type { sampleSchema } from './demand.ts';
import type { Figures, HostState } from './host.ts';
import type { Instance } from './instance.ts';
import type { LeadershipStatus } from './leadership.ts';
import type { FollowerStatus } from './name-servers.ts';
import type { Problem } from './problem.ts';
import type { Rollout } from './rollout.ts';

export const DEFAULT_SITE = 'default';

export function topicOf({ service, site }: ServiceSite): string {
  return site === DEFAULT_SITE ? service : `${service}@${site}`;
}

export function parseTopic(topic: string): ServiceSite {
  const at = topic.indexOf('@');
  return at < 0 ? { service: topic, site: DEFAULT_SITE } : { service: topic.slice(0, at), site: topic.slice(at + 1) };
}

export type Sample = z.output<typeof sampleSchema>;

export type FleetEvent =
  | ({ type: 'sample'; demand: number } & Sample)
  | ({ type: 'gap'; reason: string; stale: boolean } & Sample)
  /** No forecast followed a sample in time; `optimizer` is the node that should stand in. */
  | { type: 'overdue'; service: string; site: string; optimizer: string }
  /** Running counts put demand per interval at `demand`, which is more than the target can serve. */
  | { type: 'burst'; service: string; site: string; demand: number; optimizer?: string }
  /** Hosts have reported on a service with no `capacity`. It may come ten times a second, so only nodes hear it. */
  | { type: 'load'; service: string; site: string; optimizer?: string }
  /** A lookup or a client has found the service asleep. The decision that starts it follows. */
  | { type: 'wake'; service: string; site: string }
  | ({ type: 'decision' } & Decision)
  | { type: 'instance'; service: string; instance: Instance }
  | { type: 'gone'; service: string; instance: Instance }
  /**
   * After `seeded`, its history at `site` has samples that predictors have not seen, and their stored state is gone.
   * After `unit`, its demand is CPU where it was a count, or the reverse.
   */
  | { type: 'service'; service: string; change: 'applied' | 'deleted' | 'seeded' | 'unit'; site?: string }
  /** A rollout has begun, reached a step, or ended. */
  | ({ type: 'rollout'; service: string } & Rollout)
  /** `problem` comes again with each failed order, and `mended` when a problem ends without a new certificate. */
  | ({ type: 'certificate'; change: 'new' | 'problem' | 'mended' | 'expired' } & CertificateStatus)
  | { type: 'host'; host: string; state: HostState | 'removed' }
  | { type: 'figures'; host: string; figures: Figures }
  /** This orchestrator's role has changed, or who leads, or why nobody does. `epoch` is set while it leads. */
  | { type: 'leadership'; role: LeadershipStatus['role']; epoch?: number; leader?: string; problem?: string }
  /** Another name server has joined, gone silent or stopped. */
  | ({ type: 'name-server' } & FollowerStatus)
  /** A problem has joined the fleet's list, or left it. */
  | { type: 'problem'; change: 'began' | 'ended'; problem: Problem }
  /** A fault of the fleet's own, such as a full disk under its store. */
  | { type: 'fault'; message: string };

/** One service at one site. */
export interface ServiceSite {
  service: string;
  site: string;
}
