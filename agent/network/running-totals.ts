import type { ConnectionReading } from '../connections/counter.ts';

interface Carried {
  last: ConnectionReading;
  /** The requests that earlier processes passed on. */
  before: number;
  highest: number;
  /** The errors that earlier processes saw. */
  errorsBefore: number;
}

/** Keeps each instance's counts of requests and errors from falling, as HAProxy's does in a new process and during a retry. */
export class RunningTotals {
  #carried = new Map<string, Carried>();

  /** Forgets every instance but those in `ids`. */
  advance(readings: ReadonlyMap<string, ConnectionReading>, ids: readonly string[]): Map<string, ConnectionReading> {
    this.#carried = new Map([...this.#carried].filter(([id]) => ids.includes(id)));
    return new Map([...readings].map(([id, reading]) => [id, this.#steadied(id, reading)]));
  }

  #steadied(id: string, reading: ConnectionReading): ConnectionReading {
    if (reading.requests === undefined) return reading;
    const {
      last = reading,
      before: earlier = 0,
      highest = 0,
      errorsBefore: earlierErrors = 0,
    } = this.#carried.get(id) ?? {};
    const attempts = ({ requests = 0, retried = 0 }: ConnectionReading): number => requests + retried;
    const isNewProcess = attempts(reading) < attempts(last) || Number(reading.errors) < Number(last.errors);
    const before = isNewProcess ? highest : earlier;
    const errorsBefore = earlierErrors + (isNewProcess ? (last.errors ?? 0) : 0);
    const requests = Math.max(before + reading.requests, highest);
    this.#carried.set(id, { last: reading, before, highest: requests, errorsBefore });
    return { ...reading, requests, ...(reading.errors !== undefined && { errors: errorsBefore + reading.errors }) };
  }
}
