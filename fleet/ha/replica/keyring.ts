import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import type { Marker } from './layout.ts';
import { copyKeyCommand, keyPath, readKey, SealingKey, writeKey } from './sealing-key.ts';

export class KeyMissing extends EdgetideError {}

/** One orchestrator's sealing key, and whether it opens the fleet in etcd. */
export class Keyring {
  readonly dataDir: string;
  #key: SealingKey | undefined;
  /** Why the file could not be read. */
  #failure: unknown;
  #isInFile = false;
  #marker: Marker | undefined;

  constructor(dataDir: string) {
    this.dataDir = dataDir;
    this.reload();
  }

  get key(): SealingKey | undefined {
    return this.#key;
  }

  /** Whether etcd held a fleet with no seal when it was last read. */
  get isFleetClear(): boolean {
    return this.#marker !== undefined && this.#marker.keyId === undefined;
  }

  /** As `isFleetClear`, and also while the fleet is partly sealed. */
  get hasClearValues(): boolean {
    return this.isFleetClear || this.#marker?.sealing === true;
  }

  /** Whether etcd held a fleet that this key does not open when it was last read. */
  get isLockedOut(): boolean {
    return this.#marker?.keyId !== undefined && !this.#fits();
  }

  /** What is wrong with the file, in an orchestrator that can go on meanwhile. */
  get warning(): string | undefined {
    if (this.isLockedOut) return undefined;
    if (this.#failure) return messageOf(this.#failure);
    if (!this.#key || this.#isInFile) return undefined;
    return `${keyPath(this.dataDir)} no longer holds the fleet’s key, so backups lack it and a restart would fail. Put it back, with ${copyKeyCommand()} or from a backup.`;
  }

  /** Reads the file again, so that a key that is given needs no restart. A key that opens the fleet is never dropped. */
  reload(): void {
    let filed: SealingKey | undefined;
    try {
      filed = readKey(this.dataDir);
      this.#failure = undefined;
    } catch (error) {
      this.#failure = error;
    }
    if (!this.#fits()) this.#key = filed;
    this.#isInFile = filed?.id === this.#key?.id;
  }

  /** Returns the key in the file, and makes one if there is no file. */
  ensureKey(): SealingKey {
    this.#key = readKey(this.dataDir) ?? writeKey(this.dataDir, new SealingKey());
    this.#isInFile = true;
    return this.#key;
  }

  /** Returns the key that opens the fleet with this marker, or undefined if it has no seal. Throws if it is not here. */
  keyFor(marker: Marker | undefined): SealingKey | undefined {
    this.#marker = marker;
    if (marker?.keyId === undefined) return undefined;
    if (!this.#fits()) this.reload();
    if (this.#fits()) return this.#key;
    const path = keyPath(this.dataDir);
    const found = this.#key ? `${path} is another key (${this.#key.id})` : `there is no ${path}`;
    const cause = this.#failure instanceof EdgetideError ? this.#failure.problem : `${found}.`;
    const problem = `The fleet in etcd is sealed with the key ${marker.keyId}, and ${cause}`;
    const remedy = `Copy the key from an orchestrator that has it: ${copyKeyCommand()}, each with its --data-dir. A backup holds it too, as sealing.key.`;
    throw new KeyMissing('conflict', problem, remedy);
  }

  #fits(): boolean {
    return this.#key !== undefined && this.#key.id === this.#marker?.keyId;
  }
}
