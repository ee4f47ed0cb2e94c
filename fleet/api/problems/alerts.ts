import type { Alert, Problem } from '../../../lib/model/problem.ts';
import { setOrDelete } from '../../../lib/support/counts.ts';

/** A problem that a person has been told of. This is a stored format. */
export interface Told extends Problem {
  /** It came back soon after it had ended, so its next end must last. */
  flaps?: true;
}

/** How long a problem must last before a person hears of it. */
const HOLD_MS: Partial<Record<Problem['kind'], number>> = {
  'host-lost': 5000,
  rollback: 5000,
  'no-host': 60_000,
  outgrown: 120_000,
  // A large image takes minutes to pull, and a start that fails becomes another kind.
  'service-starting': 600_000,
};
const USUAL_HOLD_MS = 20_000;
const END_HOLD_MS = 5000;
const FLAP_MS = 600_000;
/** After a start or a takeover, the time that finding a problem again may take. A host's takes under 5 s. */
const WARM_UP = { hostMs: 5000, leastMs: 60_000, intervals: 4 };
/** Changes that are this close to being due join a message. */
const GATHER_MS = 2000;
const RATE = { burst: 5, everyMs: 60_000 };
const LONGEST_TEXT = 400;

const stageOf = ({ kind, severity }: Problem): string => `${kind} ${severity}`;

function shortened(problem: Problem): Problem {
  const { text } = problem;
  return text.length > LONGEST_TEXT ? { ...problem, text: `${text.slice(0, LONGEST_TEXT).toWellFormed()}…` } : problem;
}

/** Decides what one destination is told, and when. Each `at` is in monotonic milliseconds. */
export class Alerts {
  readonly #told: Map<string, Told>;
  /** By ID, the problems that last, with when each was first seen at each kind and severity. */
  #open = new Map<string, { problem: Problem; stages: Map<string, number> }>();
  /** By ID, the told problems that are gone: from when that counts, and the Unix time at which they went. */
  readonly #gone = new Map<string, { at: number; until?: number }>();
  /** By ID, when an end was told. */
  readonly #endedAt = new Map<string, number>();
  /** When a whole burst of messages is allowed again. */
  #restedAt = -Infinity;

  /** `told` is what an earlier process or leader had said. */
  constructor(told: readonly Told[], intervalSeconds: number, at: number) {
    this.#told = new Map(told.map((problem) => [problem.id, problem]));
    const warmUpMs = Math.max(WARM_UP.leastMs, WARM_UP.intervals * intervalSeconds * 1000);
    for (const { id, kind } of told)
      this.#gone.set(id, { at: at + (kind === 'host-lost' ? WARM_UP.hostMs : warmUpMs) });
  }

  get told(): Told[] {
    return [...this.#told.values()];
  }

  /** Takes the fleet's list. `now` is in Unix milliseconds. */
  observe(problems: readonly Problem[], now: number, at: number): void {
    const before = this.#open;
    this.#open = new Map();
    for (const problem of problems) {
      const stages = before.get(problem.id)?.stages ?? new Map<string, number>();
      if (!stages.has(stageOf(problem))) stages.set(stageOf(problem), at);
      this.#open.set(problem.id, { problem, stages });
    }
    const lost = new Set(problems.flatMap(({ kind, host }) => (kind === 'host-lost' ? [host] : [])));
    for (const { id, host } of this.#told.values()) {
      // A lost host no longer reports its full disk, which is no end of that.
      const lasts = this.#open.has(id) || lost.has(host);
      setOrDelete(this.#gone, id, lasts ? undefined : { at, until: now, ...this.#gone.get(id) });
    }
    for (const [id, endedAt] of this.#endedAt) if (at - endedAt > FLAP_MS) this.#endedAt.delete(id);
  }

  /** The message that should go now, if any. It stays due until it is passed to `sent`. */
  due(at: number): Alert | undefined {
    if (this.#restedAt - at > (RATE.burst - 1) * RATE.everyMs) return undefined;
    const { began, ended } = this.#dueBy(at);
    return began.length + ended.length > 0 ? this.#dueBy(at + GATHER_MS) : undefined;
  }

  sent({ began, ended }: Alert, at: number): void {
    this.#restedAt = Math.max(this.#restedAt, at) + RATE.everyMs;
    for (const problem of began) {
      const flaps = this.#endedAt.has(problem.id) || this.#told.get(problem.id)?.flaps;
      this.#told.set(problem.id, flaps ? { ...problem, flaps } : problem);
    }
    for (const { id } of ended) {
      this.#told.delete(id);
      this.#gone.delete(id);
      this.#endedAt.set(id, at);
    }
  }

  #dueBy(at: number): Alert {
    const began = [...this.#open.values()].flatMap(({ problem, stages }) => {
      const told = this.#told.get(problem.id);
      const isNews = !told || (told.severity === 'warning' && problem.severity === 'danger');
      const hasLasted = at - Number(stages.get(stageOf(problem))) >= (HOLD_MS[problem.kind] ?? USUAL_HOLD_MS);
      return isNews && hasLasted ? shortened({ ...problem, since: told?.since ?? problem.since }) : [];
    });
    const ended = this.told.flatMap(({ flaps, ...problem }) => {
      const gone = this.#gone.get(problem.id);
      if (gone?.until === undefined || at - gone.at < (flaps ? FLAP_MS : END_HOLD_MS)) return [];
      return { ...problem, until: gone.until };
    });
    return { began, ended };
  }
}
