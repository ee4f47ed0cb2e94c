interface Member {
  readonly address: string;
  /** How far one turn moves its next one back: 1 / weight. */
  stride: number;
  /** When it is next due to come first in an answer. */
  leadDue: number;
  /** When it is next due a place in an answer that has no room for everyone. */
  seatDue: number;
}

const MOST_OVER_SHARE = 1.75;

/** Scratch space for every rotation. */
const seated: Member[] = [];

/**
 * A cache spreads its clients evenly over an answer. Of weights 4 and 1, the second would get 2.5 times its share if
 * both were listed, and the first only 1.25 times if it were alone. This keeps as many as the limit allows.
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
  #leadClock = 0;
  #seatClock = 0;
  /** An address that is lighter than this is listed only when it leads. */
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
        members.set(address, { address, stride, leadDue: this.#leadClock + wait, seatDue: this.#seatClock + wait });
      } else if (member.stride !== stride) {
        const scale = stride / member.stride;
        member.leadDue = this.#leadClock + (member.leadDue - this.#leadClock) * scale;
        member.seatDue = this.#seatClock + (member.seatDue - this.#seatClock) * scale;
        member.stride = stride;
      }
    }
    this.#members = [...members.values()];
    this.#longestStride = 1 / lightestListed([...weights.values()]);
  }

  /** Takes no turn. */
  all(): string[] {
    return this.#members.map(({ address }) => address);
  }

  /** The next answer: up to `limit` distinct addresses. */
  next(limit: number): string[] {
    const listed: string[] = [];
    this.draw(limit, listed);
    return listed;
  }

  /** As `next`, but without allocating: writes over the start of `listed`, and returns how many. */
  draw(limit: number, listed: string[]): number {
    const members = this.#members;
    let lead = members[0];
    if (!lead) return 0;
    for (const member of members) if (member.leadDue < lead.leadDue) lead = member;
    this.#leadClock = lead.leadDue;
    lead.leadDue += lead.stride;
    listed[0] = lead.address;
    if (limit === 1) return 1;

    const at = members.indexOf(lead);
    let count = 1;
    for (let step = 1; step < members.length; step++) {
      const member = members[(at + step) % members.length] as Member;
      if (member.stride > this.#longestStride) continue;
      if (count === limit) return this.#seat(lead, limit, listed);
      listed[count++] = member.address;
    }
    return count;
  }

  /** For when there are more than `limit`: the places go to those due soonest. */
  #seat(lead: Member, limit: number, listed: string[]): number {
    seated[0] = lead;
    let count = 1;
    for (const member of this.#members) {
      if (member === lead || member.stride > this.#longestStride) continue;
      let place = count;
      for (; place > 1 && member.seatDue < (seated[place - 1] as Member).seatDue; place--) {
        seated[place] = seated[place - 1] as Member;
      }
      seated[place] = member;
      count = Math.min(count + 1, limit);
    }
    this.#seatClock = Math.max(this.#seatClock, (seated[limit - 1] as Member).seatDue);
    for (let place = 0; place < limit; place++) {
      const member = seated[place] as Member;
      // A heavy address is listed only once per answer; it must not save up the places that it could not take.
      member.seatDue = Math.max(member.seatDue + member.stride, this.#seatClock);
      listed[place] = member.address;
    }
    return limit;
  }
}
