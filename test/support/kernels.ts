// The smallest files that have a kernel's headers.

export function words(...values: number[]): Buffer {
  return Buffer.from(Uint32Array.from(values).buffer);
}

const LOADED_AT = 2 ** 20;

/** A flat multiboot kernel that runs `code`, which is 32-bit x86 in hex. */
export function multibootKernel(code = ''): Buffer {
  const [magic, hasAddresses] = [0x1badb002, 2 ** 16];
  const header = words(magic, hasAddresses, -(magic + hasAddresses), LOADED_AT, LOADED_AT, 0, 0, LOADED_AT + 32);
  return Buffer.concat([header, Buffer.from(code.replaceAll(' ', ''), 'hex')], 8192);
}

export function elfNote(owner: string, type: number, content: Buffer = words(0)): Buffer {
  const name = Buffer.concat([Buffer.from(owner)], Math.ceil((owner.length + 1) / 4) * 4);
  return Buffer.concat([words(owner.length + 1, content.length, type), name, content]);
}

interface ElfParts {
  bits?: 32 | 64;
  machine?: number;
  notes?: Buffer[];
  notesIn?: 'segment' | 'section';
  /** The name of its one section besides the names. */
  section?: string;
  multiboot?: boolean;
}

export function elfKernel(parts: ElfParts = {}): Buffer {
  const { bits = 64, machine = 62, notes = [], notesIn = 'segment', section = '.text', multiboot } = parts;
  const [segmentsAt, sectionsAt, namesAt, notesAt] = [64, 128, 320, 384];
  const area = Buffer.concat(notes);
  const file = Buffer.concat([Buffer.alloc(notesAt), area]);
  const wide = (...values: number[]): number[] => (bits === 64 ? values.flatMap((value) => [value, 0]) : values);
  const [segmentBytes, sectionBytes] = bits === 64 ? [56, 64] : [32, 40];
  file.write(`\x7fELF${bits === 64 ? '\x02' : '\x01'}\x01\x01`, 'latin1');
  words(2 + (machine << 16), 1, ...wide(0, segmentsAt, sectionsAt), 0).copy(file, 16);
  Buffer.from(Uint16Array.of(segmentBytes, 1, sectionBytes, 2, 1).buffer).copy(file, bits === 64 ? 54 : 42);
  words(...wide(notesIn === 'segment' ? 4 : 1, notesAt, 0, 0, area.length)).copy(file, segmentsAt);
  words(1, notesIn === 'section' ? 7 : 1, ...wide(0, 0, notesAt, area.length)).copy(file, sectionsAt);
  words(0, 3, ...wide(0, 0, namesAt, 32)).copy(file, sectionsAt + sectionBytes);
  file.write(section, namesAt + 1);
  if (multiboot) multibootKernel().copy(file, namesAt + 32, 0, 32);
  return file;
}
