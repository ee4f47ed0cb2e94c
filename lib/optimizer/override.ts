import { type Decision, LONGEST_REASON, sharesFor, type Target } from '../model/decision.ts';
import { type Hold, holdText } from '../model/hold.ts';
import { withinLimits } from '../model/service.ts';
import { limitsOf, type ScalingInput } from './decide.ts';

/** The decision for a count that someone asks for outright, for the `reason` given. */
export function decisionFor(asked: number, reason: string, situation: ScalingInput, now: number): Decision {
  const { service, site, current, demand } = situation;
  const after = withinLimits(asked, service);
  return {
    service: service.name,
    site,
    time: now,
    demand,
    forecast: null,
    before: current,
    after,
    reason: after === asked ? reason : `${reason} The service’s limits make that ${after}.`,
  };
}

/** The decision for a count that reaches the operator, which may differ from the one `proposed`, or have none behind it. */
export function flowDecision(
  asked: number,
  proposed: Decision | undefined,
  situation: ScalingInput,
  now: number,
): Decision {
  const isProposed = asked === proposed?.after;
  const reason = [proposed?.reason, !isProposed && `The flow asks for ${asked}.`].filter(Boolean).join(' ');
  // The service may have woken or gone to sleep while the optimizer's message was on its way.
  const limited = isProposed ? { ...situation, service: { ...situation.service, ...limitsOf(situation) } } : situation;
  const decision = decisionFor(asked, reason, limited, now);
  if (!proposed) return decision;
  const { demand, forecast, core } = proposed;
  return Object.assign(decision, { demand, forecast }, core && { core }, sharesFor(decision.after, proposed));
}

/** What is recorded in place of `wanted` while the service is held: its demand and forecast, but no change. */
export function heldDecision(wanted: Decision, hold: Hold, held: Target): Decision {
  const { core: _core, builds: _builds, ...facts } = wanted;
  const { core } = held;
  const reason = `Held: ${holdText(hold)}. Automatic scaling would choose ${wanted.after}. ${wanted.reason}`;
  return {
    ...facts,
    ...(core && { core }),
    ...sharesFor(held.count, held),
    before: held.count,
    after: held.count,
    reason: reason.slice(0, LONGEST_REASON),
  };
}
