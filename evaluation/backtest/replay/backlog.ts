// A node that is done with a message, but has sent nothing, has either dropped it or will answer from a timer.
// Waiting this long, once, tells which.
export const GRACE_MS = 1000;

interface Account {
  received: number;
  answered: number;
  finished: number;
  /** When it was last handed a row, or last moved on. */
  since: number;
  dropsMessages: boolean;
}

export interface Wait {
  node: string;
  since: number;
  /** It has not said that it is done, so no grace ends the wait. */
  isBusy: boolean;
}

/** Which nodes of a flow still work on a replay's rows. Rows are numbered upwards, and times are in milliseconds. */
export class Backlog {
  readonly #accounts = new Map<string, Account>();

  /** `isPunctual` is for a node that is known never to send after it is done. */
  received(node: string, row: number, now: number, isPunctual: boolean): void {
    const known = this.#accounts.get(node) ?? { answered: -1, finished: -1, dropsMessages: isPunctual };
    this.#accounts.set(node, { ...known, received: row, since: now });
  }

  answered(node: string, row: number, now: number): void {
    const account = this.#accounts.get(node);
    if (!account || row <= account.answered) return;
    if (row <= account.finished) account.dropsMessages = false;
    Object.assign(account, { answered: row, since: now });
  }

  finished(node: string, row: number, now: number): void {
    const account = this.#accounts.get(node);
    if (account && row > account.finished) Object.assign(account, { finished: row, since: now });
  }

  /** What the next row must wait for, if anything. */
  wait(now: number): Wait | undefined {
    for (const [node, account] of this.#accounts) {
      const { received, answered, finished, since } = account;
      if (answered >= received) continue;
      const isBusy = finished < received;
      if (!isBusy && now - since >= GRACE_MS) account.dropsMessages = true;
      if (isBusy || !account.dropsMessages) return { node, since, isBusy };
    }
    return undefined;
  }
}
