import type { CertificateStatus } from '../../../lib/model/certificate.ts';
import type { FleetEvent } from '../../../lib/model/events.ts';

type Change = Extract<FleetEvent, { type: 'certificate' }>['change'];

export interface Sight {
  status: CertificateStatus;
  chain: string | undefined;
}

/** What is worth an event between two looks at a service's certificate. */
function changeBetween(before: CertificateStatus | undefined, after: CertificateStatus): Change | undefined {
  if (after.serving && after.serving.serial !== before?.serving?.serial) return 'new';
  if (after.state === 'expired' && before?.state !== 'expired') return 'expired';
  if (after.problem === before?.problem && after.failures === (before?.failures ?? 0)) return undefined;
  return after.problem ? 'problem' : 'mended';
}

/** Tells of what has changed since the last look. */
export class Notices {
  readonly #emit: (event: FleetEvent) => void;
  readonly #listeners = new Set<(service: string) => void>();
  #seen = new Map<string, Sight>();

  /** What was served before a restart is no news, but its problems are told again. */
  constructor(stored: readonly Sight[], emit: (event: FleetEvent) => void) {
    this.#emit = emit;
    for (const { status, chain } of stored) {
      this.#seen.set(status.service, { chain, status: { ...status, state: 'valid', problem: undefined } });
    }
  }

  onChange(listener: (service: string) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  tell(sights: readonly Sight[]): void {
    const before = this.#seen;
    const after = new Map(sights.map((sight) => [sight.status.service, sight]));
    this.#seen = after;
    for (const service of new Set([...before.keys(), ...after.keys()])) {
      const [was, is] = [before.get(service), after.get(service)];
      if (was?.chain !== is?.chain) for (const listener of this.#listeners) listener(service);
      const change = is && changeBetween(was?.status, is.status);
      if (change) this.#emit({ type: 'certificate', change, ...is.status });
    }
  }
}
