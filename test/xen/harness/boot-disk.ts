import { existsSync } from 'node:fs';
import { readFile, stat, truncate, writeFile } from 'node:fs/promises';
import { outputOf } from '../../lab/harness/command.ts';
import { requirePrograms } from '../../lab/harness/requirements.ts';

const BOOT_CODE = '/usr/lib/SYSLINUX/mbr.bin';
const MIB = 2 ** 20;
const SECTOR = 512;
const MENU = 'DEFAULT linux\nLABEL linux\nKERNEL kernel\nINITRD initrd\nAPPEND console=ttyS0 quiet panic=-1\n';

/** A raw disk that a BIOS boots. Its first MiB is empty after the boot sector, where OSv keeps its command line. */
export async function makeBootDisk(disk: string, kernel: string, initrd: string): Promise<void> {
  requirePrograms('syslinux', 'mformat', 'mcopy');
  if (!existsSync(BOOT_CODE)) throw new Error(`The lab needs ${BOOT_CODE}. On Debian, run: apt-get install syslinux`);
  const content = (await stat(kernel)).size + (await stat(initrd)).size;
  const sectors = ((Math.ceil(content / MIB) + 1) * MIB) / SECTOR;
  await writeFile(disk, bootSector(await readFile(BOOT_CODE), sectors));
  await truncate(disk, MIB + sectors * SECTOR);

  const volume = ['-i', `${disk}@@${MIB}`];
  await outputOf('mformat', [...volume, '-T', `${sectors}`, '-h', '64', '-s', '32', '-H', `${MIB / SECTOR}`, '::']);
  await outputOf('mcopy', [...volume, kernel, '::kernel']);
  await outputOf('mcopy', [...volume, initrd, '::initrd']);
  await outputOf('mcopy', [...volume, '-', '::syslinux.cfg'], { input: MENU });
  await outputOf('syslinux', ['--install', '--offset', `${MIB}`, disk]);
}

/** With one active FAT16 partition, from the second MiB on. */
function bootSector(code: Buffer, sectors: number): Buffer {
  const sector = Buffer.alloc(SECTOR);
  code.copy(sector);
  const partition = sector.subarray(446);
  partition.writeUInt8(0x80, 0);
  partition.writeUInt8(0x0e, 4);
  partition.writeUInt32LE(MIB / SECTOR, 8);
  partition.writeUInt32LE(sectors, 12);
  sector.writeUInt16LE(0xaa55, 510);
  return sector;
}
