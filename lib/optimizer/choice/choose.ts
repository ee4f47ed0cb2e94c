import type { BuildShare } from '../../model/decision.ts';
import type { BuildGoal } from '../../model/strategy.ts';
import { listed } from '../placement.ts';
import { BuildCounts, type BuildOption, type NextInstance } from './counts.ts';
import { isClearlyBelow } from './estimate.ts';
import { type ReplacementState, type Review, review } from './replace.ts';

export interface ChoiceInput {
  goal: BuildGoal;
  count: number;
  /** The builds to choose from, the preferred first. */
  builds: readonly string[];
  /** One for each of those builds, and one for the base's build. */
  options: readonly BuildOption[];
  base?: BuildShare;
  /** The host that gets instances last. */
  core?: string;
  now: number;
}

export interface ChoiceState extends ReplacementState {
  /** The build that gets new instances until another is clearly better. Warm instances are of this build. */
  favourite?: string;
}

export interface Choice {
  /** The shares add up to the count. The favourite's is last, even if it is empty. */
  shares: BuildShare[];
  state: ChoiceState;
  reason: string;
}

const TITLES: Record<BuildGoal, string> = {
  'fastest-start': 'Fastest start',
  'least-cpu': 'Least CPU per request',
  'least-memory': 'Least memory',
  'lowest-latency': 'Lowest latency',
};

/** Sets the base's instances aside. What its build has no room for is left to the goal. */
function fillBase(counts: BuildCounts, base: BuildShare, count: number): BuildShare {
  const wanted = Math.min(base.count, count);
  while (counts.count(base.build) < wanted) {
    const candidate = counts.nextOf(base.build, true);
    if (!candidate) break;
    counts.take(candidate);
  }
  const filled = Math.min(counts.count(base.build), wanted);
  counts.drop(base.build, filled);
  return { ...base, count: filled };
}

/** Picks the next instance. A build that has not been measured gets one at a time, unless no build has been. */
function pick(candidates: readonly NextInstance[], counts: BuildCounts, favourite: string): NextInstance | undefined {
  const isAnyMeasured = candidates.some(({ samples }) => samples > 0);
  const open = candidates.filter(({ samples, build }) => samples > 0 || !isAnyMeasured || counts.count(build) === 0);
  const [best] = open.toSorted((a, b) => a.value - b.value);
  const usual = open.find(({ build }) => build === favourite);
  return usual && best && !isClearlyBelow(best.value, usual.value) ? usual : best;
}

function candidateText({ build, host, text }: NextInstance): string {
  return `${build}${host ? ` on ${host}` : ''} ${text}`;
}

function comparison(chosen: NextInstance, candidates: readonly NextInstance[]): string {
  const others = candidates.filter((candidate) => candidate !== chosen).map(candidateText);
  return candidateText(chosen) + (others.length > 0 ? `, against ${others.join(' and ')}` : '');
}

/** Builds that pass over the same hosts share a sentence. */
function passedOverText(builds: readonly string[], counts: BuildCounts): string[] {
  const byReasons = Map.groupBy(builds, (build) => listed(counts.passedOver(build), '; '));
  return [...byReasons].flatMap(([reasons, alike]) =>
    reasons ? `Passed over for ${alike.join(' and ')}: ${reasons}.` : [],
  );
}

/** Splits a count over builds. What runs stays; the goal decides what is added, and in time what is replaced. */
export function choose(state: ChoiceState | undefined, input: ChoiceInput): Choice {
  const { goal, count, builds, options, now } = input;
  const isForStart = goal === 'fastest-start';
  const counts = new BuildCounts(options, input.base?.host ?? input.core);
  const base = input.base && fillBase(counts, input.base, count);
  const wanted = count - (base?.count ?? 0);
  const mayChoose = (build: string): boolean => builds.includes(build);
  for (const { build, running } of counts.present) if (!mayChoose(build)) counts.drop(build, running);
  let favourite = builds.find((build) => build === state?.favourite) ?? String(builds[0]);

  // The worst build shrinks first. For the fastest start, it is the one that is quickest to get back.
  while (counts.total > wanted) {
    const ranked = counts.present.toSorted((a, b) => a.estimate.value - b.estimate.value);
    counts.drop(String(ranked.at(isForStart ? 0 : -1)?.build));
  }

  const passedOver = counts.total < wanted ? passedOverText(builds, counts) : [];
  const added = new Map<string, { count: number; why: string }>();
  while (counts.total < wanted) {
    const candidates = counts
      .nextOfEach(mayChoose)
      .map((candidate) =>
        isForStart && !candidate.host ? { ...candidate, value: 0, samples: 1, text: '(already up)' } : candidate,
      );
    const chosen = pick(candidates, counts, favourite);
    if (!chosen) break;
    const { count = 0, why = comparison(chosen, candidates) } = added.get(chosen.build) ?? {};
    added.set(chosen.build, { count: count + 1, why });
    const isTrial = chosen.samples === 0 && candidates.some(({ samples }) => samples > 0);
    if (chosen.host && !isTrial) favourite = chosen.build;
    counts.take(chosen);
  }

  const before: ReplacementState = { lead: state?.lead, replacements: state?.replacements ?? 0 };
  // An instance that runs has already started, so replacing it would make nothing faster.
  const { replacement, winner, reason }: Review = isForStart
    ? { replacement: before }
    : review(before, counts, mayChoose, now);
  favourite = winner ?? favourite;

  const others = counts.present.filter(({ build }) => build !== favourite);
  const shares = [
    ...(base ? [base] : []),
    ...others.map(({ build, running }) => ({ build, count: running })),
    // The favourite also takes the instances for which no build has room now.
    { build: favourite, count: counts.count(favourite) + wanted - counts.total },
  ];
  const remarks = [
    ...[...added.values()].map(({ count, why }) => `adds ${count} of ${why}.`),
    ...(reason ? [reason] : []),
  ];
  const failed = options.filter(({ hasFailed }) => hasFailed).map(({ build }) => build);
  const sentences = [
    ...remarks.map((remark) => `${TITLES[goal]}: ${remark}`),
    ...passedOver,
    failed.length > 0 && `Avoids ${failed.join(' and ')} after a failed start.`,
    count > 0 && `Runs ${sharesText(shares, base)}.`,
  ];
  return { shares, state: { ...replacement, favourite }, reason: sentences.filter(Boolean).join(' ') };
}

function sharesText(shares: readonly BuildShare[], base: BuildShare | undefined): string {
  const role = (share: BuildShare): string =>
    share === base ? ` as the base${base.host ? ` on ${base.host}` : ''}` : '';
  return shares.flatMap((share) => (share.count > 0 ? `${share.count} ${share.build}${role(share)}` : [])).join(', ');
}
