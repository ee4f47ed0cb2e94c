import type { Board, Offer, Option } from './board.ts';
import { isClearlyBelow } from './estimate.ts';

/** What keeps running instances from being replaced on a whim. */
export interface Patience {
  /** The build that has been clearly better without a break, and since when. */
  lead?: { build: string; since: number };
  replacements: number;
}

export interface Review {
  patience: Patience;
  /** The build that has taken over. */
  winner?: string;
  reason?: string;
}

const FIRST_WAIT_MS = 300_000;
// Each replacement doubles the wait, up to 21 hours, since a build can look better only while it has no load.
const MOST_DOUBLINGS = 8;
const SAMPLES_TO_TRUST = 5;

function worstBeatenBy(offer: Offer, board: Board): Option | undefined {
  const beaten = board.present.filter(
    ({ build, estimate }) =>
      build !== offer.build && estimate.samples >= SAMPLES_TO_TRUST && isClearlyBelow(offer.value, estimate.value),
  );
  return beaten.sort((a, b) => b.estimate.value - a.estimate.value)[0];
}

/** Moves instances to a build that is clearly and lastingly better, or one instance to a build that may be. */
export function review(patience: Patience, board: Board, mayChoose: (build: string) => boolean, now: number): Review {
  const { lead, replacements } = patience;
  const isProven = ({ samples }: Offer): boolean => samples >= SAMPLES_TO_TRUST;
  const challengers = board
    .offers(mayChoose, false)
    .filter((offer) => isProven(offer) || board.count(offer.build) === 0)
    .filter((offer) => worstBeatenBy(offer, board))
    .sort((a, b) => a.value - b.value);
  // Two that are about equal must not keep resetting each other's time.
  const challenger = challengers.find(({ build }) => build === lead?.build) ?? challengers[0];
  const loser = challenger && worstBeatenBy(challenger, board);
  if (!challenger || !loser) return { patience: { replacements } };

  const { build } = challenger;
  const since = lead?.build === build ? Math.min(lead.since, now) : now;
  const left = since + FIRST_WAIT_MS * 2 ** Math.min(replacements, MOST_DOUBLINGS) - now;
  const figures = `${build} ${challenger.text}, against ${loser.build} ${loser.estimate.text}`;
  if (left > 0) {
    const fate = isProven(challenger) ? 'It takes over if that lasts' : 'It gets one instance on trial in';
    const reason = `${figures}. ${fate} ${Math.ceil(left / 1000)} s${isProven(challenger) ? ' more' : ''}.`;
    return { patience: { replacements, lead: { build, since } }, reason };
  }

  let moved = 0;
  for (let offer: Offer | undefined = challenger; offer; offer = isProven(offer) ? board.offerOf(build) : undefined) {
    const beaten = worstBeatenBy(offer, board);
    if (!beaten) break;
    board.drop(beaten.build);
    board.take(offer);
    moved += 1;
  }
  if (!isProven(challenger)) return { patience: { replacements }, reason: `${figures}, so 1 is replaced on trial.` };
  const reason = `${figures}, and that has lasted, so it replaces ${moved}.`;
  return { patience: { replacements: replacements + 1 }, winner: build, reason };
}
