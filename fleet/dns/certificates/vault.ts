import type { KeyPair } from '../../../lib/model/front.ts';
import type { Shelf } from '../../state/store/shelf.ts';
import type { Setback } from './schedule.ts';

/** By service. */
export interface CertificateEntry {
  /** It outlives its service until it expires, since authorities limit how often they issue for the same names. */
  issued?: { pair: KeyPair; directory: string; names: string[]; obtainedAt: number };
  /** The last pair that the service's secrets made, which serves while they are half replaced. */
  supplied?: KeyPair;
  /** It holds only while the same thing is wanted: `wish` is a digest of the names and settings. */
  failure?: Setback & { wish: string; problem: string };
}

/** By directory URL. */
export interface AcmeAccount {
  key: string;
}

/** A change holds at once, stored or not, so a full disk loses no certificate and starts no stream of orders. */
export class Vault {
  readonly #shelf: Shelf<CertificateEntry>;
  readonly #unsaved = new Map<string, CertificateEntry>();
  #saving: Promise<unknown> = Promise.resolve();

  constructor(shelf: Shelf<CertificateEntry>) {
    this.#shelf = shelf;
  }

  services(): string[] {
    return [...this.#shelf.all.keys(), ...this.#unsaved.keys()];
  }

  get(service: string): CertificateEntry {
    return this.#unsaved.get(service) ?? this.#shelf.all.get(service) ?? {};
  }

  change(service: string, changes: CertificateEntry): void {
    const entry = this.get(service);
    const differs = Object.entries(changes).some(([part, value]) => entry[part as keyof CertificateEntry] !== value);
    if (differs) this.#unsaved.set(service, { ...entry, ...changes });
  }

  /** Another leader's entries are newer than any that were left unsaved here. */
  dropUnsaved(): void {
    this.#unsaved.clear();
  }

  /** What it could not store is left for the next call. */
  save(): Promise<void> {
    const saved = this.#saving.then(async () => {
      for (const [service, entry] of this.#unsaved) {
        await (Object.values(entry).some(Boolean) ? this.#shelf.put(service, entry) : this.#shelf.delete(service));
        if (this.#unsaved.get(service) === entry) this.#unsaved.delete(service);
      }
    });
    this.#saving = saved.catch(() => undefined);
    return saved;
  }
}
