import { type Decision, LONGEST_REASON, sharesFor, type Target } from '../model/decision.ts';
import { type Hold, holdText } from '../model/hold.ts';
import { withinLimits } from '../model/service.ts';
import { limitsOf, type ScalingInput } from './decide.ts';

/** Returns the decision for a count that someone asks for outright, with the `reason` given. */
export function decisionFor(asked: number, reason: string, input: ScalingInput, now: number): Decision {
  const { service, site, current, demand } = input;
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

/**
 * Returns the decision for a count that reaches the operator. It may differ from the one `proposed`, if there is one.
 */
export function flowDecision(
  asked: number,
  proposed: Decision | undefined,
  input: ScalingInput,
  now: number,
): Decision {
  const isProposed = asked === proposed?.after;
  const reason = [proposed?.reason, !isProposed && `The flow asks for ${asked}.`].filter(Boolean).join(' ');
  // The service may have woken or gone to sleep while the optimizer's message was on its way.
  const limited = isProposed ? { ...input, service: { ...input.service, ...limitsOf(input) } } : input;
  const decision = decisionFor(asked, reason, limited, now);
  if (!proposed) return decision;
  const { demand, forecast, core } = proposed;
  return Object.assign(decision, { demand, forecast }, core && { core }, sharesFor(decision.after, proposed));
}

/** Returns what is recorded in place of `wanted` while the service is held: its demand and forecast, but no change. */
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
