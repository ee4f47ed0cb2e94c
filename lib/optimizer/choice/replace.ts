import type { BuildCounts, BuildOption, NextInstance } from './counts.ts';
import { isClearlyBelow } from './estimate.ts';

/** What is remembered between choices, so that a brief lead replaces no running instance. */
export interface ReplacementState {
  /** The build that has been clearly better without a break, and since when. */
  lead?: { build: string; since: number };
  replacements: number;
}

export interface Review {
  replacement: ReplacementState;
  /** The build that has taken over. */
  winner?: string;
  reason?: string;
}

const FIRST_WAIT_MS = 300_000;
// Each replacement doubles the wait, up to 21 hours, since a build can look better only while it has no load.
const MOST_DOUBLINGS = 8;
const SAMPLES_TO_TRUST = 5;

function worstBeatenBy(candidate: NextInstance, counts: BuildCounts): BuildOption | undefined {
  const beaten = counts.present.filter(
    ({ build, estimate }) =>
      build !== candidate.build &&
      estimate.samples >= SAMPLES_TO_TRUST &&
      isClearlyBelow(candidate.value, estimate.value),
  );
  return beaten.sort((a, b) => b.estimate.value - a.estimate.value)[0];
}

/** Moves instances to a build that is clearly and lastingly better, or one instance to a build that may be. */
export function review(
  replacement: ReplacementState,
  counts: BuildCounts,
  mayChoose: (build: string) => boolean,
  now: number,
): Review {
  const { lead, replacements } = replacement;
  const isProven = ({ samples }: NextInstance): boolean => samples >= SAMPLES_TO_TRUST;
  const challengers = counts
    .nextOfEach(mayChoose, false)
    .filter((candidate) => isProven(candidate) || counts.count(candidate.build) === 0)
    .filter((candidate) => worstBeatenBy(candidate, counts))
    .sort((a, b) => a.value - b.value);
  // Two that are about equal must not keep resetting each other's time.
  const challenger = challengers.find(({ build }) => build === lead?.build) ?? challengers[0];
  const loser = challenger && worstBeatenBy(challenger, counts);
  if (!challenger || !loser) return { replacement: { replacements } };

  const { build } = challenger;
  const since = lead?.build === build ? Math.min(lead.since, now) : now;
  const left = since + FIRST_WAIT_MS * 2 ** Math.min(replacements, MOST_DOUBLINGS) - now;
  const figures = `${build} ${challenger.text}, against ${loser.build} ${loser.estimate.text}`;
  if (left > 0) {
    const fate = isProven(challenger) ? 'It takes over if that lasts' : 'It gets one instance on trial in';
    const reason = `${figures}. ${fate} ${Math.ceil(left / 1000)} s${isProven(challenger) ? ' more' : ''}.`;
    return { replacement: { replacements, lead: { build, since } }, reason };
  }

  let moved = 0;
  for (
    let candidate: NextInstance | undefined = challenger;
    candidate;
    candidate = isProven(candidate) ? counts.nextOf(build) : undefined
  ) {
    const beaten = worstBeatenBy(candidate, counts);
    if (!beaten) break;
    counts.drop(beaten.build);
    counts.take(candidate);
    moved += 1;
  }
  if (!isProven(challenger)) return { replacement: { replacements }, reason: `${figures}, so 1 is replaced on trial.` };
  const reason = `${figures}, and that has lasted, so it replaces ${moved}.`;
  return { replacement: { replacements: replacements + 1 }, winner: build, reason };
}
