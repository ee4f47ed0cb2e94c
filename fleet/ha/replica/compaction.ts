import type { Etcd, Space } from '../etcd/client.ts';
import { ELECTION } from '../etcd/election-state.ts';
import { isFault, unless } from '../etcd/errors.ts';
import { ACCESS, CLEAR_HISTORY, COMPACTION, STORE } from './layout.ts';
import type { GuardedWriter } from './writer.ts';

export const OLD_VALUES_KEPT_MS = 3_600_000;
/** The share of its quota at which etcd is reported, early enough for its owner to act. */
const NEARLY_FULL = 0.7;

const OBSTACLES = {
  off: 'compaction is turned off here',
  shared: 'it holds keys that are not this fleet’s',
  hidden: 'its user cannot see whether etcd holds anyone else’s keys',
  denied: 'its user may not',
};
type Obstacle = keyof typeof OBSTACLES;

/**
 * By default etcd keeps every value that a key ever had, until its quota is full and it takes no more writes. It can
 * only be compacted as a whole, so the leader does that only while all of its keys are this fleet's.
 */
export class Compactor {
  readonly #client: Etcd;
  readonly #writer: GuardedWriter;
  readonly #isOn: boolean;
  #obstacle: Obstacle | undefined;
  #space: Space | 'unknown' | undefined;
  /** The revision before which etcd's history still has values in the clear. */
  #clearBefore: number | undefined;

  constructor(writer: GuardedWriter, isOn: boolean) {
    this.#client = writer.client;
    this.#writer = writer;
    this.#isOn = isOn;
  }

  /** What etcd's owner has to do, as of the last `run`. */
  get warnings(): string[] {
    const why = this.#obstacle && `Edgetide does not compact etcd, since ${OBSTACLES[this.#obstacle]}.`;
    const history =
      why &&
      this.#clearBefore &&
      `etcd’s history still holds the fleet’s secrets from before it was sealed. ${why} Have its owner run \`etcdctl compact ${this.#clearBefore}\`, and then \`etcdctl defrag\`.`;
    return [history, spaceWarning(this.#space, why)].filter((warning) => typeof warning === 'string');
  }

  async run(now: number): Promise<void> {
    this.#space = (await this.#client.space()) ?? 'unknown';
    const clear = await this.#client.get(CLEAR_HISTORY);
    const obstacle = this.#isOn ? await this.#otherTenants() : 'off';
    // A refusal is met only once an hour, so it is remembered in between.
    if (obstacle || this.#obstacle !== 'denied') this.#obstacle = obstacle;
    if (!obstacle && clear) await this.#compact(clear.modRevision);
    const isGone = clear !== undefined && !(await this.#client.hasRevision(clear.modRevision - 1));
    this.#clearBefore = isGone ? undefined : clear?.modRevision;
    if (isGone) await this.#writer.send([{ delete: CLEAR_HISTORY }]);
    if (!obstacle) await this.#compactHourly(now);
  }

  async #otherTenants(): Promise<Obstacle | undefined> {
    const others = await unless('denied', this.#client.countOthers([STORE, ELECTION], [ACCESS]));
    if (others === undefined) return 'hidden';
    return others > 0 ? 'shared' : undefined;
  }

  /** The mark is in etcd, so that this is done even if no leader lasts an hour. */
  async #compactHourly(now: number): Promise<void> {
    const mark = await this.#client.get(COMPACTION);
    if (mark && Math.abs(now - Number(mark.value)) < OLD_VALUES_KEPT_MS) return;
    if (mark) await this.#compact(mark.modRevision);
    await this.#writer.send([{ put: COMPACTION, value: String(now) }]);
  }

  async #compact(revision: number): Promise<void> {
    try {
      await this.#client.compact(revision);
      this.#obstacle = undefined;
    } catch (error) {
      if (!isFault(error, 'denied')) throw error;
      this.#obstacle = 'denied';
    }
  }
}

/** `why` says why this fleet does not compact etcd, if it does not. */
function spaceWarning(space: Space | 'unknown' | undefined, why: string | undefined): string | undefined {
  const autoCompact = 'Run etcd with --auto-compaction-retention 1h';
  if (space === 'unknown') {
    return why && `etcd does not say how full it is, at /metrics. ${why} ${autoCompact}, and watch its size.`;
  }
  if (!space || space.used < space.quota * NEARLY_FULL) return undefined;
  const share = Math.round((100 * space.used) / space.quota);
  const problem = `etcd has used ${share}% of its quota of ${Math.round(space.quota / 2 ** 20)} MiB, and refuses every change once that is full.`;
  if (why) return `${problem} ${why} ${autoCompact}, and then run \`etcdctl defrag\`.`;
  return `${problem} Run \`etcdctl defrag\`, or raise etcd’s --quota-backend-bytes.`;
}
