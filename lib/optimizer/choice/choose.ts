import type { BuildShare } from '../../model/decision.ts';
import type { BuildGoal } from '../../model/strategy.ts';
import { listed } from '../placement.ts';
import { Board, type Offer, type Option } from './board.ts';
import { isClearlyBelow } from './estimate.ts';
import { type Patience, type Review, review } from './replace.ts';

export interface Question {
  goal: BuildGoal;
  count: number;
  /** The builds to choose from, the preferred first. */
  builds: readonly string[];
  /** One for each of those, and for the base's. */
  options: readonly Option[];
  base?: BuildShare;
  /** The host that gets instances last. */
  core?: string;
  now: number;
}

export interface ChoiceState extends Patience {
  /** It gets new instances until another is clearly better, and the warm pool is of it. */
  favourite?: string;
}

export interface Choice {
  /** They add up to the count. The favourite's is last, even if it is empty. */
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

/** Takes the base off the board. What its build has no room for is left to the goal. */
function fillBase(board: Board, base: BuildShare, count: number): BuildShare {
  const wanted = Math.min(base.count, count);
  while (board.count(base.build) < wanted) {
    const offer = board.offerOf(base.build, true);
    if (!offer) break;
    board.take(offer);
  }
  const filled = Math.min(board.count(base.build), wanted);
  board.drop(base.build, filled);
  return { ...base, count: filled };
}

/** A build with no figure gets one instance at a time, unless none has a figure. */
function pick(offers: readonly Offer[], board: Board, favourite: string): Offer | undefined {
  const isAnyMeasured = offers.some(({ samples }) => samples > 0);
  const open = offers.filter(({ samples, build }) => samples > 0 || !isAnyMeasured || board.count(build) === 0);
  const [best] = open.toSorted((a, b) => a.value - b.value);
  const usual = open.find(({ build }) => build === favourite);
  return usual && best && !isClearlyBelow(best.value, usual.value) ? usual : best;
}

function offerText({ build, host, text }: Offer): string {
  return `${build}${host ? ` on ${host}` : ''} ${text}`;
}

function comparison(chosen: Offer, offers: readonly Offer[]): string {
  const others = offers.filter((offer) => offer !== chosen).map(offerText);
  return offerText(chosen) + (others.length > 0 ? `, against ${others.join(' and ')}` : '');
}

/** Builds that pass over the same hosts share a sentence. */
function passedOverText(builds: readonly string[], board: Board): string[] {
  const byReasons = Map.groupBy(builds, (build) => listed(board.passedOver(build), '; '));
  return [...byReasons].flatMap(([reasons, alike]) =>
    reasons ? `Passed over for ${alike.join(' and ')}: ${reasons}.` : [],
  );
}

/** Splits a count over builds. What runs stays; the goal decides what is added, and in time what is replaced. */
export function choose(state: ChoiceState | undefined, question: Question): Choice {
  const { goal, count, builds, options, now } = question;
  const isForStart = goal === 'fastest-start';
  const board = new Board(options, question.base?.host ?? question.core);
  const base = question.base && fillBase(board, question.base, count);
  const wanted = count - (base?.count ?? 0);
  const mayChoose = (build: string): boolean => builds.includes(build);
  for (const { build, running } of board.present) if (!mayChoose(build)) board.drop(build, running);
  let favourite = builds.find((build) => build === state?.favourite) ?? String(builds[0]);

  // The worst goes first; but for a fast start, what is quickest to get back.
  while (board.total > wanted) {
    const ranked = board.present.toSorted((a, b) => a.estimate.value - b.estimate.value);
    board.drop(String(ranked.at(isForStart ? 0 : -1)?.build));
  }

  const passedOver = board.total < wanted ? passedOverText(builds, board) : [];
  const added = new Map<string, { count: number; why: string }>();
  while (board.total < wanted) {
    const offers = board
      .offers(mayChoose)
      .map((offer) => (isForStart && !offer.host ? { ...offer, value: 0, samples: 1, text: '(already up)' } : offer));
    const chosen = pick(offers, board, favourite);
    if (!chosen) break;
    const { count = 0, why = comparison(chosen, offers) } = added.get(chosen.build) ?? {};
    added.set(chosen.build, { count: count + 1, why });
    const isTrial = chosen.samples === 0 && offers.some(({ samples }) => samples > 0);
    if (chosen.host && !isTrial) favourite = chosen.build;
    board.take(chosen);
  }

  const before: Patience = { lead: state?.lead, replacements: state?.replacements ?? 0 };
  // An instance that runs has already started, so replacing it would make nothing faster.
  const { patience, winner, reason }: Review = isForStart
    ? { patience: before }
    : review(before, board, mayChoose, now);
  favourite = winner ?? favourite;

  const others = board.present.filter(({ build }) => build !== favourite);
  const shares = [
    ...(base ? [base] : []),
    ...others.map(({ build, running }) => ({ build, count: running })),
    // It also waits for the room that no build has now.
    { build: favourite, count: board.count(favourite) + wanted - board.total },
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
  return { shares, state: { ...patience, favourite }, reason: sentences.filter(Boolean).join(' ') };
}

function sharesText(shares: readonly BuildShare[], base: BuildShare | undefined): string {
  const role = (share: BuildShare): string =>
    share === base ? ` as the base${base.host ? ` on ${base.host}` : ''}` : '';
  return shares.flatMap((share) => (share.count > 0 ? `${share.count} ${share.build}${role(share)}` : [])).join(', ');
}
