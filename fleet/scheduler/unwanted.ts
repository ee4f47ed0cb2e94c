import { whyBarredFrom } from '../../lib/model/build.ts';
import type { Instance } from '../../lib/model/instance.ts';
import type { Rollout } from '../../lib/model/rollout.ts';
import { everySpecOf, inForce, type ServiceEntry, specsOf } from '../state/index.ts';
import type { ServiceContext } from './context.ts';

function rolloutText({ from, to, revision, state }: Rollout): string {
  if (state === 'rolled-back') return `${from === to ? `Revision ${revision}` : `The swap to ${to}`} was rolled back.`;
  return from === to ? `Revision ${revision} is a new release.` : `Revision ${revision} swaps ${from} for ${to}.`;
}

/** Names the rollout, if one is running. */
export function whyRollsOut({ rollout }: ServiceEntry): string | undefined {
  return rollout?.state === 'running' ? rolloutText(rollout) : undefined;
}

function hostCause({ whole, data }: ServiceContext, name: string): string | undefined {
  const host = whole.hostNamed(name);
  if (data?.movingTo) return `The service’s data was to move to ${data.movingTo}.`;
  if (!host || host.leaving) return `The host ${name} was told to leave the fleet.`;
  if (host.draining) return `The host ${name} was drained.`;
  if (host.state === 'unreachable') return `The host ${name} became unreachable.`;
  const isAway = data?.writers[0] && data.writers.every((writer) => writer.host !== name);
  return isAway ? `The service’s data is not on ${name}.` : undefined;
}

/** Why the plan has no use for the instance, whatever the count. */
export function whyLeaves(context: ServiceContext, entry: ServiceEntry, { host, release }: Instance): string {
  const ofHost = hostCause(context, host);
  if (ofHost) return ofHost;
  const isOwn = (spec: { release: string }): boolean => spec.release === release;
  const inUse = specsOf(entry).find(isOwn);
  const where = context.whole.hostNamed(host);
  const bar = inUse && where && whyBarredFrom(inUse, where);
  if (bar) return `The host ${host} ${bar}.`;
  const isDefined = everySpecOf({ ...inForce(entry), rollout: undefined }).some(isOwn);
  if (isDefined && inForce(entry).service.goal) return 'The goal chose another build.';
  if (isDefined && context.whole.target.builds) return 'A decision chose another build.';
  if (inUse) return `The host ${host} is to run another build.`;
  return entry.rollout ? rolloutText(entry.rollout) : `Revision ${entry.revision} does not use its release.`;
}
