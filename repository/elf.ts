// Reads the few parts of an ELF file that say what a kernel is for. Every size comes from the file, so each is bounded.

/** Returns fewer bytes than asked for at the end of the file. */
export type ReadAt = (offset: number, length: number) => Promise<Buffer>;

interface ElfNote {
  owner: string;
  type: number;
  content: Buffer;
}

export interface Elf {
  machine: number;
  notes: ElfNote[];
  sections: string[];
  /** False if a part was cut short or over a limit, so that the lack of a note or section proves nothing. */
  isWhole: boolean;
}

const LARGEST_PART_BYTES = 64 * 1024;
const MOST_NOTE_AREAS = 32;
const PT_NOTE = 4;
const SHT_NOTE = 7;
const NOTE_HEADER_BYTES = 12;

/** The offsets of fields, by ELF class. `tables` is that of e_phoff, and `counts` that of e_phentsize. */
const LAYOUTS = [
  { word: 4, tables: 28, counts: 42, segment: { offset: 4, size: 16 }, section: { offset: 16, size: 20 } },
  { word: 8, tables: 32, counts: 54, segment: { offset: 8, size: 32 }, section: { offset: 24, size: 32 } },
];

/** Returns the text at `offset`, up to its NUL. */
export function textAt(bytes: Buffer, offset: number, length: number): string {
  return bytes.toString('latin1', offset, offset + length).split('\0', 1)[0] ?? '';
}

function notesIn(area: Buffer): ElfNote[] {
  const padded = (size: number): number => Math.ceil(size / 4) * 4;
  const notes: ElfNote[] = [];
  for (let at = 0; at + NOTE_HEADER_BYTES <= area.length; ) {
    const [ownerSize, size, type] = [area.readUInt32LE(at), area.readUInt32LE(at + 4), area.readUInt32LE(at + 8)];
    const start = at + NOTE_HEADER_BYTES + padded(ownerSize);
    if (start > area.length) break;
    const owner = textAt(area, at + NOTE_HEADER_BYTES, ownerSize);
    notes.push({ owner, type, content: area.subarray(start, start + size) });
    at = start + padded(size);
  }
  return notes;
}

/** Returns undefined unless the file is little-endian, of 32 or 64 bits. */
export async function readElf(read: ReadAt): Promise<Elf | undefined> {
  const header = await read(0, 64);
  const layout = LAYOUTS[(header[4] ?? 0) - 1];
  if (header.length < 64 || header[5] !== 1 || !layout) return undefined;
  const { word, tables, counts, segment, section } = layout;
  const wordAt = (bytes: Buffer, at: number): number =>
    word === 4 ? bytes.readUInt32LE(at) : Number(bytes.readBigUInt64LE(at));

  let isWhole = true;
  const part = async (offset: number, size: number): Promise<Buffer> => {
    const isInReach = Number.isSafeInteger(offset + size);
    const bytes = isInReach ? await read(offset, Math.min(size, LARGEST_PART_BYTES)) : Buffer.alloc(0);
    isWhole &&= bytes.length === size;
    return bytes;
  };
  const table = async (index: number, fields: typeof segment): Promise<Buffer[]> => {
    const [size, count] = [header.readUInt16LE(counts + 4 * index), header.readUInt16LE(counts + 4 * index + 2)];
    if (size < fields.size + word) return [];
    const bytes = await part(wordAt(header, tables + word * index), size * count);
    return Array.from({ length: Math.floor(bytes.length / size) }, (_, n) => bytes.subarray(n * size, (n + 1) * size));
  };
  const contentOf = (entry: Buffer, fields: typeof segment): Promise<Buffer> =>
    part(wordAt(entry, fields.offset), wordAt(entry, fields.size));

  const [segments, sections] = [await table(0, segment), await table(1, section)];
  // Xen looks for notes in sections too, since some linker scripts give them no segment.
  const areas = [
    ...segments.filter((entry) => entry.readUInt32LE(0) === PT_NOTE).map((entry) => [entry, segment] as const),
    ...sections.filter((entry) => entry.readUInt32LE(4) === SHT_NOTE).map((entry) => [entry, section] as const),
  ];
  const contents = await Promise.all(areas.slice(0, MOST_NOTE_AREAS).map((area) => contentOf(...area)));
  const namesEntry = sections[header.readUInt16LE(counts + 8)];
  const names = namesEntry ? await contentOf(namesEntry, section) : Buffer.alloc(0);
  return {
    machine: header.readUInt16LE(18),
    notes: contents.flatMap(notesIn),
    sections: sections.map((entry) => textAt(names, entry.readUInt32LE(0), 64)),
    isWhole: isWhole && areas.length <= MOST_NOTE_AREAS,
  };
}
