import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type Docker from 'dockerode';
import { unless } from '../shared.ts';

/** No registry can have this name. The tag is the version of the program. */
export const HOLDER_IMAGE = 'edgetide.invalid/holder:1';
export const HOLDER_PROGRAM = '/hold';

const LOAD_ADDRESS = 0x10000;
const TAR_BLOCK = 512;

interface Target {
  /** ELF's `e_machine` and `e_flags`. */
  machine: number;
  flags: number;
  wordBytes: 4 | 8;
  /** In hexadecimal, in the order of the bytes in memory. */
  code: string[];
}

// Each program blocks SIGTERM, waits for it, and exits with 0. The kernel drops a signal that a process 1 neither
// blocks nor catches. A wait that fails was interrupted, as by a freeze, and is repeated.
const TARGETS: Record<string, Target> = {
  amd64: {
    machine: 62,
    flags: 0,
    wordBytes: 8,
    code: [
      '6800400000', // The set of SIGTERM alone goes on the stack.
      '31ff 4889e6 31d2 41ba08000000 b80e000000 0f05', // rt_sigprocmask(SIG_BLOCK, sp, NULL, 8)
      '4889e7 31f6 b880000000 0f05', // rt_sigtimedwait(sp, NULL, NULL, 8)
      '85c0 78f0', // A negative result goes back a line.
      '31ff b83c000000 0f05', // exit(0)
    ],
  },
  // The lines of the other two match those above.
  arm64: {
    machine: 183,
    flags: 0,
    wordBytes: 8,
    code: [
      '090088d2 e90300f9',
      '000080d2 e1030091 020080d2 030180d2 e81080d2 010000d4',
      'e0030091 010080d2 281180d2 010000d4',
      '80ffff37',
      '000080d2 a80b80d2 010000d4',
    ],
  },
  arm: {
    machine: 40,
    // Version 5 of the EABI.
    flags: 0x5000000,
    wordBytes: 4,
    code: [
      '0109a0e3 0010a0e3 03002de9',
      '0000a0e3 0d10a0e1 0020a0e3 0830a0e3 af70a0e3 000000ef',
      '0d00a0e1 0010a0e3 b170a0e3 000000ef',
      '000050e3 f9ffffba',
      '0000a0e3 0170a0e3 000000ef',
    ],
  },
};

/** Packs little-endian numbers that have this many bytes each. */
function pack(bytes: number, ...values: number[]): Buffer {
  const packed = Buffer.alloc(bytes * values.length);
  for (const [at, value] of values.entries()) packed.writeUIntLE(value, at * bytes, Math.min(bytes, 4));
  return packed;
}

/** Returns a static ELF program that only sleeps, or undefined if there is none for Docker's architecture. */
export function holderProgram(architecture: string): Buffer | undefined {
  const target = TARGETS[architecture];
  if (!target) return undefined;
  const { machine, flags, wordBytes } = target;
  const code = Buffer.from(target.code.join('').replaceAll(' ', ''), 'hex');
  const [headerBytes, segmentBytes] = wordBytes === 8 ? [64, 56] : [52, 32];
  const codeAt = headerBytes + segmentBytes;
  const [executable, loadable, readAndExecute] = [2, 1, 5];
  const header = [
    Buffer.from('\x7fELF'),
    pack(1, wordBytes / 4, 1, 1),
    Buffer.alloc(9),
    pack(2, executable, machine),
    pack(4, 1),
    pack(wordBytes, LOAD_ADDRESS + codeAt, headerBytes, 0),
    pack(4, flags),
    pack(2, headerBytes, segmentBytes, 1, 0, 0, 0),
  ];
  // One segment maps the whole file. The two classes of ELF keep its permissions in different places.
  const extent = [0, LOAD_ADDRESS, LOAD_ADDRESS, codeAt + code.length, codeAt + code.length];
  const segment =
    wordBytes === 8
      ? [pack(4, loadable, readAndExecute), pack(8, ...extent, LOAD_ADDRESS)]
      : [pack(4, loadable, ...extent, readAndExecute, LOAD_ADDRESS)];
  return Buffer.concat([...header, ...segment, code]);
}

/** Makes the image whose one file is `program`, unless Docker has it. */
export async function importHolderImage(docker: Docker, program: Buffer): Promise<void> {
  if (await unless([404], docker.getImage(HOLDER_IMAGE).inspect())) return;
  // The rest of the tar package would stay in an idle agent's memory.
  const { Header } = await import('tar/header');
  // The program fits in one block, and two empty ones end the archive.
  const archive = Buffer.alloc(4 * TAR_BLOCK);
  const file = { path: HOLDER_PROGRAM.slice(1), size: program.length, mode: 0o555, uid: 0, gid: 0, mtime: new Date(0) };
  new Header({ type: 'File', ...file }).encode(archive);
  program.copy(archive, TAR_BLOCK);
  await text(await docker.importImage(Readable.from([archive]), { repo: HOLDER_IMAGE }));
}

/** Leaves the image if another agent's holders use it. */
export async function removeHolderImage(docker: Docker): Promise<void> {
  await unless([404, 409], docker.getImage(HOLDER_IMAGE).remove());
}
