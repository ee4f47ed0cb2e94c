import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  mkdirSync,
  readdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Hypervisor, ImagePart } from '../../../lib/model/image.ts';
import { readIfPresent } from '../../system/procfs.ts';

function withAncestors(path: string): string[] {
  return path === dirname(path) ? [path] : [path, ...withAncestors(dirname(path))];
}

/** Throws unless the agent could keep images there, and the hypervisor read them. Returns the whole path. */
export function checkImageDir(given: string, hypervisor: Hypervisor): string {
  const path = resolve(given);
  const existing = withAncestors(path).filter((folder) => existsSync(folder));
  try {
    accessSync(existing[0] ?? path, constants.W_OK);
  } catch {
    const remedy = 'Run the agent as root, or give --image-dir a folder of its own.';
    throw new EdgetideError('invalid', `This user cannot keep images in ${path}.`, remedy);
  }
  const closed = existing.find((folder) => (statSync(folder).mode & constants.S_IXOTH) === 0);
  if (hypervisor === 'qemu' && closed) {
    const problem = `QEMU runs as a user of its own, who cannot pass through ${closed} to the images.`;
    throw new EdgetideError('invalid', problem, `Run \`chmod o+x ${closed}\`, or choose another --image-dir.`);
  }
  return path;
}

/** What the driver must still know of a domain after a restart. */
export interface DomainNote {
  format: 1;
  address: string;
  memory: number;
  shutsDown: boolean;
  /** Entries to write to xenstore until the guest answers. */
  repeated: [path: string, text: string][];
}

/** QEMU runs as a user of its own, who must be able to pass through, whatever the umask. */
export function makePassableFolder(path: string): void {
  if (existsSync(path)) return;
  makePassableFolder(dirname(path));
  mkdirSync(path);
  chmodSync(path, 0o711);
}

/** One folder per instance. It is made before the domain and removed after it, so none is ever unaccounted for. */
export class DomainFolders {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
    makePassableFolder(root);
  }

  ids(): string[] {
    return readdirSync(this.#root);
  }

  path(id: string, file: 'note.json' | 'domain.xml' | ImagePart | 'console.log'): string {
    return join(this.#root, id, file);
  }

  create(id: string, note: DomainNote, xml: string): void {
    makePassableFolder(join(this.#root, id));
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
