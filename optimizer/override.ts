import type { Decision } from '../model/decision.ts';
import { withinLimits } from '../model/service.ts';
import type { Situation } from './decide.ts';

/** The decision for a count that the flow asks for, which may differ from the one `proposed`, or have none behind it. */
export function decisionFor(
  asked: number,
  proposed: Decision | undefined,
  situation: Situation,
  now: number,
): Decision {
  const { service, site, current, demand } = situation;
  const after = withinLimits(asked, service);
  const reasons = [
    proposed?.reason,
    asked !== proposed?.after && `The flow asks for ${asked}.`,
    after !== asked && `The service’s limits make that ${after}.`,
  ];
  const reason = reasons.filter(Boolean).join(' ');
  return {
    demand,
    forecast: null,
    ...proposed,
    service: service.name,
    site,
    time: now,
    before: current,
    after,
    reason,
  };
}
