import pLimit from 'p-limit';
import type { CertificateEntry, Table } from '../../state/index.ts';

/**
 * The stored certificates. A change takes effect at once, saved or not, so a full disk loses no certificate and starts
 * no stream of orders.
 */
export class CertificateStore {
  readonly #table: Table<CertificateEntry>;
  readonly #unsaved = new Map<string, CertificateEntry>();
  readonly #inTurn = pLimit(1);

  constructor(table: Table<CertificateEntry>) {
    this.#table = table;
  }

  services(): string[] {
    return [...this.#table.keys(), ...this.#unsaved.keys()];
  }

  get(service: string): CertificateEntry {
    return this.#unsaved.get(service) ?? this.#table.get(service) ?? {};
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

  /** Saves the changes. Those that it could not save are left for the next call. */
  save(): Promise<void> {
    return this.#inTurn(async () => {
      for (const [service, entry] of this.#unsaved) {
        await (Object.values(entry).some(Boolean) ? this.#table.put(service, entry) : this.#table.remove(service));
        if (this.#unsaved.get(service) === entry) this.#unsaved.delete(service);
      }
    });
  }
}
