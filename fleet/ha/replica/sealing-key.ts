import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { flush } from '../../../lib/support/flush.ts';
import { readPrivateText, writePrivateText } from '../../../lib/support/private-text.ts';

const KEY_PREFIX = 'edgetide-sealing-key-1:';
const KEY_BYTES = 32;
/** No JSON begins like this. The number is the format's version. */
const SEALED = 'sealed1:';
const CIPHER = 'aes-256-gcm';
const [SALT_BYTES, NONCE_BYTES, TAG_BYTES] = [16, 12, 16];

export function isSealed(value: string): boolean {
  return value.startsWith(SEALED);
}

/** The secret that a fleet's orchestrators share and etcd never sees. */
export class SealingKey {
  /** Tells keys apart, and may be published. */
  readonly id: string;
  readonly #secret: Buffer;

  constructor(secret: Buffer = randomBytes(KEY_BYTES)) {
    this.#secret = secret;
    this.id = this.#derive('id', '', 6).toString('hex');
  }

  /** Returns undefined for a text that is no key. Its end repeats the id, so a changed character is noticed. */
  static parse(text: string): SealingKey | undefined {
    const [encoded = ''] = text.trim().slice(KEY_PREFIX.length).split(':');
    const secret = Buffer.from(encoded, 'base64url');
    const key = secret.length === KEY_BYTES ? new SealingKey(secret) : undefined;
    return key?.text === text.trim() ? key : undefined;
  }

  /** The line that its file holds. */
  get text(): string {
    return `${KEY_PREFIX}${this.#secret.toString('base64url')}:${this.id}`;
  }

  /** `place` is the value's key in etcd. It is authenticated too, so one value cannot be passed off as another. */
  seal(place: string, plain: Buffer): string {
    const salt = randomBytes(SALT_BYTES);
    const cipher = createCipheriv(CIPHER, ...this.#cipherKey(salt)).setAAD(Buffer.from(place));
    const body = Buffer.concat([cipher.update(plain), cipher.final()]);
    return SEALED + Buffer.concat([salt, cipher.getAuthTag(), body]).toString('base64');
  }

  /** Returns undefined unless this key sealed the value for this place, and it is unchanged. */
  open(place: string, value: string): Buffer | undefined {
    const bytes = Buffer.from(value.slice(SEALED.length), 'base64');
    if (!isSealed(value) || bytes.length < SALT_BYTES + TAG_BYTES) return undefined;
    const decipher = createDecipheriv(CIPHER, ...this.#cipherKey(bytes.subarray(0, SALT_BYTES)));
    decipher.setAAD(Buffer.from(place)).setAuthTag(bytes.subarray(SALT_BYTES, SALT_BYTES + TAG_BYTES));
    try {
      return Buffer.concat([decipher.update(bytes.subarray(SALT_BYTES + TAG_BYTES)), decipher.final()]);
    } catch {
      return undefined;
    }
  }

  /** The token that opens an orchestrator's API. Only a holder of the key can work it out from what etcd says. */
  peerToken({ url, token }: { url: string; token: string }): string {
    return `edgetide_${this.#derive('peer', JSON.stringify([url, token]), KEY_BYTES).toString('base64url')}`;
  }

  /** Each value has a key of its own, so GCM's limit on the messages under one key is never met. */
  #cipherKey(salt: Buffer): [key: Buffer, nonce: Buffer] {
    const derived = this.#derive('value', salt, KEY_BYTES + NONCE_BYTES);
    return [derived.subarray(0, KEY_BYTES), derived.subarray(KEY_BYTES)];
  }

  #derive(purpose: string, salt: Buffer | string, length: number): Buffer {
    return Buffer.from(hkdfSync('sha256', this.#secret, salt, `edgetide/1/${purpose}`, length));
  }
}

export function keyPath(dataDir: string): string {
  return join(dataDir, 'sealing.key');
}

/** How a key gets from one orchestrator to another. `from` names the machine that has it. */
export function copyKeyCommand(from = 'THAT-MACHINE'): string {
  return `\`ssh ${from} edgetide etcd key show | edgetide etcd key set\``;
}

/** Returns undefined if there is no such file. No error quotes the file. */
export function readKey(dataDir: string): SealingKey | undefined {
  const path = keyPath(dataDir);
  const text = readPrivateText(path);
  if (text === undefined) return undefined;
  const key = SealingKey.parse(text);
  if (key) return key;
  const remedy = `Copy it again from another orchestrator, with ${copyKeyCommand()}, or from a backup. Delete it if no fleet is sealed with it.`;
  throw new EdgetideError('invalid', `${path} is damaged, or is from a newer Edgetide.`, remedy);
}

export function writeKey(dataDir: string, key: SealingKey): SealingKey {
  writePrivateText(keyPath(dataDir), `${key.text}\n`);
  // The file's name must outlast a power cut too, before anything is sealed with it.
  flush(dataDir);
  return key;
}

/** What the fleet's marker in etcd says of its seal. */
type SealState = { keyId?: string; sealing?: true };

export class KeyMissing extends EdgetideError {}

/** One orchestrator's sealing key, and whether it opens the fleet in etcd. */
export class Keyring {
  readonly dataDir: string;
  #key: SealingKey | undefined;
  /** Why the file could not be read. */
  #failure: unknown;
  #isInFile = false;
  #marker: SealState | undefined;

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
  keyFor(marker: SealState | undefined): SealingKey | undefined {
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
