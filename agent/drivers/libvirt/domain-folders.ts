import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { FlavourName, ImagePart } from '../../../lib/model/image.ts';
import { makeTraversable } from '../../../repository/cache-folder.ts';
import { readIfPresent } from '../../system/procfs.ts';

/** What the driver must still know of a domain after a restart. */
interface DomainNote {
  format: 1;
  address: string;
  memory: number;
  shutsDown: boolean;
  /** Missing from an older agent's notes. */
  flavour?: FlavourName;
  /** Where QEMU's console is logged, unless that is in the folder. */
  consoleLog?: string;
  /** Entries to write to xenstore until the guest answers. */
  repeated: [path: string, text: string][];
}

/** One folder per instance. It is made before the domain and removed after it, so none is ever unaccounted for. */
export class DomainFolders {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
    makeTraversable(root);
  }

  ids(): string[] {
    return readdirSync(this.#root);
  }

  path(id: string, file: 'note.json' | 'domain.xml' | ImagePart | 'console.log'): string {
    return join(this.#root, id, file);
  }

  create(id: string, note: DomainNote, xml: string): void {
    makeTraversable(join(this.#root, id));
    writeFileSync(this.path(id, 'note.json'), JSON.stringify(note), { mode: 0o600 });
    writeFileSync(this.path(id, 'domain.xml'), xml, { mode: 0o600 });
    writeFileSync(this.path(id, 'console.log'), '', { mode: 0o600 });
  }

  /** Returns undefined if the note is missing, or was cut short by a full disk. */
  note(id: string): DomainNote | undefined {
    const text = readIfPresent(this.path(id, 'note.json'));
    return text.endsWith('}') ? JSON.parse(text) : undefined;
  }

  remove(id: string): void {
    rmSync(join(this.#root, id), { recursive: true, force: true });
  }
}
