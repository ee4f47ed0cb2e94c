interface Member {
  readonly address: string;
  /** How much later each turn makes its next one: 1 / weight. */
  stride: number;
  /** When it is next due to come first in an answer. */
  firstDue: number;
  /** When it is next due to be listed in an answer that has no room for every address. */
  listedDue: number;
}

const MOST_OVER_SHARE = 1.75;

/** Scratch space for every rotation. */
const chosen: Member[] = [];

/**
 * Returns the lowest weight worth listing. A cache spreads its clients evenly over an answer: of weights 4 and 1, the
 * second would get 2.5 times its share if both were listed, and the first only 1.25 times if it were alone. This lists
 * as many as `MOST_OVER_SHARE` allows.
 */
function lightestListed(weights: number[]): number {
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  const overShares = weights.sort((a, b) => b - a).map((weight, rank) => total / (weight * (rank + 1)));
  const limit = Math.max(MOST_OVER_SHARE, Math.min(...overShares));
  return weights[overShares.findLastIndex((overShare) => overShare <= limit)] ?? 1;
}

/**
 * Weighted round robin by stride scheduling: whoever is due soonest goes next. Times are virtual.
 * First places and other places are scheduled apart, because some clients take the first address
 * while those behind a cache spread over the whole answer.
 */
export class Rotation {
  #members: Member[] = [];
  #firstClock = 0;
  #listedClock = 0;
  /** An address with a longer stride than this is listed only when it comes first. */
  #longestStride = 0;

  get size(): number {
    return this.#members.length;
  }

  /** Addresses that stay keep their turn, or frequent updates would favour the first few. */
  update(weights: ReadonlyMap<string, number>): void {
    const members = new Map(
      this.#members.filter(({ address }) => weights.has(address)).map((member) => [member.address, member]),
    );
    for (const [address, weight] of weights) {
      const stride = 1 / weight;
      const member = members.get(address);
      if (member === undefined) {
        // Half a stride puts a newcomer at the end of the current round.
        const wait = stride / 2;
        members.set(address, {
          address,
          stride,
          firstDue: this.#firstClock + wait,
          listedDue: this.#listedClock + wait,
        });
      } else if (member.stride !== stride) {
        const scale = stride / member.stride;
        member.firstDue = this.#firstClock + (member.firstDue - this.#firstClock) * scale;
        member.listedDue = this.#listedClock + (member.listedDue - this.#listedClock) * scale;
        member.stride = stride;
      }
    }
    this.#members = [...members.values()];
    this.#longestStride = 1 / lightestListed([...weights.values()]);
  }

  /** Does not advance the rotation. */
  all(): string[] {
    return this.#members.map(({ address }) => address);
  }

  /** Returns the next answer: up to `limit` distinct addresses. */
  next(limit: number): string[] {
    const listed: string[] = [];
    this.draw(limit, listed);
    return listed;
  }

  /** As `next`, but without allocating: writes over the start of `listed`, and returns how many. */
  draw(limit: number, listed: string[]): number {
    const members = this.#members;
    let first = members[0];
    if (!first) return 0;
    for (const member of members) if (member.firstDue < first.firstDue) first = member;
    this.#firstClock = first.firstDue;
    first.firstDue += first.stride;
    listed[0] = first.address;
    if (limit === 1) return 1;

    const at = members.indexOf(first);
    let count = 1;
    for (let step = 1; step < members.length; step++) {
      const member = members[(at + step) % members.length] as Member;
      if (member.stride > this.#longestStride) continue;
      if (count === limit) return this.#chooseListed(first, limit, listed);
      listed[count++] = member.address;
    }
    return count;
  }

  /** Of more than `limit` addresses, lists those that are due soonest. */
  #chooseListed(first: Member, limit: number, listed: string[]): number {
    chosen[0] = first;
    let count = 1;
    for (const member of this.#members) {
      if (member === first || member.stride > this.#longestStride) continue;
      let place = count;
      for (; place > 1 && member.listedDue < (chosen[place - 1] as Member).listedDue; place--) {
        chosen[place] = chosen[place - 1] as Member;
      }
      chosen[place] = member;
      count = Math.min(count + 1, limit);
    }
    this.#listedClock = Math.max(this.#listedClock, (chosen[limit - 1] as Member).listedDue);
    for (let place = 0; place < limit; place++) {
      const member = chosen[place] as Member;
      // A heavy address is listed only once per answer; it must not save up the places that it could not take.
      member.listedDue = Math.max(member.listedDue + member.stride, this.#listedClock);
      listed[place] = member.address;
    }
    return limit;
  }
}
