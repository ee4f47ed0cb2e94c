interface Member {
  readonly address: string;
  /** How far one turn moves its next one back: 1 / weight. */
  stride: number;
  /** When it is next due to come first in an answer. */
  leadDue: number;
  /** When it is next due a place in an answer that has no room for everyone. */
  seatDue: number;
}

// Under 2, which leaves room for the turns in which a light address leads.
const MOST_OVER_SHARE = 1.75;

/**
 * Weighted round robin by stride scheduling: whoever is due soonest goes next. Times are virtual.
 * First places and other places are scheduled apart, because some clients take the first address
 * while those behind a cache spread over the whole answer.
 */
export class Rotation {
  #members: Member[] = [];
  #leadClock = 0;
  #seatClock = 0;
  /** A cache spreads its clients evenly over an answer, so an address that is lighter is listed only when it leads. */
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
    const meanWeight = [...weights.values()].reduce((sum, weight) => sum + weight, 0) / weights.size;
    this.#longestStride = MOST_OVER_SHARE / meanWeight;
  }

  /** The next answer: up to `limit` distinct addresses. */
  next(limit: number): string[] {
    if (this.size === 0) return [];
    const lead = this.#members.reduce((best, member) => (member.leadDue < best.leadDue ? member : best));
    this.#leadClock = lead.leadDue;
    lead.leadDue += lead.stride;
    if (limit === 1) return [lead.address];

    const fit = this.#members.filter((member) => member === lead || member.stride <= this.#longestStride);
    const at = fit.indexOf(lead);
    const listed = fit.length > limit ? this.#seat(lead, fit, limit) : [...fit.slice(at), ...fit.slice(0, at)];
    return listed.map(({ address }) => address);
  }

  #seat(lead: Member, fit: Member[], limit: number): Member[] {
    const others = fit.filter((member) => member !== lead);
    const seated = others.sort((a, b) => a.seatDue - b.seatDue).slice(0, limit - 1);
    this.#seatClock = Math.max(this.#seatClock, ...seated.map(({ seatDue }) => seatDue));
    const listed = [lead, ...seated];
    // A heavy address is listed only once per answer; it must not save up the places that it could not take.
    for (const member of listed) member.seatDue = Math.max(member.seatDue + member.stride, this.#seatClock);
    return listed;
  }
}
