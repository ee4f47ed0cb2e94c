import { parseTopic } from '../../../lib/model/events.ts';

// One forecast is often missed as the flows are deployed.
const FAULTS_IN_A_ROW = 2;

/** The forecasts that optimizers could not use. Times are monotonic milliseconds. */
export class ForecastFaults {
  /** By optimizer and topic. */
  readonly #runs = new Map<string, { service: string; fault: string; count: number; at: number }>();

  /** A forecast with no `fault` ends the run. */
  note(optimizer: string, topic: string, fault: string | undefined, now: number): void {
    const key = `${optimizer} ${topic}`;
    const count = (this.#runs.get(key)?.count ?? 0) + 1;
    if (fault === undefined) this.#runs.delete(key);
    else this.#runs.set(key, { service: parseTopic(topic).service, fault, count, at: now });
  }

  /** By service, the fault that keeps coming. Forgets those last seen before `since`, whose optimizer may be gone. */
  byService(since: number): Map<string, string> {
    const faults = new Map<string, string>();
    for (const [key, { service, fault, count, at }] of this.#runs) {
      if (at < since) this.#runs.delete(key);
      else if (count >= FAULTS_IN_A_ROW) faults.set(service, fault);
    }
    return faults;
  }
}
