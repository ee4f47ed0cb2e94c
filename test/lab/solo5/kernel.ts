import { machine } from 'node:os';

const TARGETS = { hvt: 1, spt: 2 };
const KINDS = { block: 1, net: 2, reserved: 2 ** 30 };
const words = (...values) => Buffer.from(Uint32Array.from(values).buffer);

function note(type, content) {
  return Buffer.concat([words(6, content.length), Buffer.from(`${type}Solo5\0\0\0`), content]);
}

/** An ELF file with a Solo5 guest's two notes, and no code. `devices` has the kind of each, by its name. */
export function solo5Kernel(target, devices) {
  const entries = Object.entries({ '': 'reserved', ...devices }).map(([name, kind]) => {
    const entry = Buffer.alloc(104);
    entry.write(name);
    entry.writeUInt32LE(KINDS[kind], 68);
    return entry;
  });
  const manifest = Buffer.concat([words(0, 1, entries.length), ...entries]);
  const notes = Buffer.concat([note('ABI1', words(TARGETS[target], 2, 0, 0)), note('MFT1', manifest)]);

  const header = Buffer.alloc(64);
  header.write('\x7fELF\x02\x01\x01', 'latin1');
  header.writeUInt16LE(machine() === 'aarch64' ? 183 : 62, 18);
  header.writeUInt32LE(header.length, 32);
  header.writeUInt16LE(56, 54);
  header.writeUInt16LE(1, 56);
  const segment = words(4, 0, header.length + 56, 0, 0, 0, 0, 0, notes.length, 0, 0, 0, 0, 0);
  return Buffer.concat([header, segment, notes]);
}
