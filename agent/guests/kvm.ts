// A /dev/kvm proves little. In some virtual machines it opens and even runs simple code, but stops every real kernel
// with "KVM internal error". So a small guest is tried on it, which takes a tenth of a second.

import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { access, constants, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { machine, tmpdir } from 'node:os';
import { join } from 'node:path';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { miss } from '../doctor/finding.ts';
import { PLAIN_ENV } from '../system/program.ts';

/** What the guest found, or why it did not get that far. */
export type Trial = { hasRandom: boolean } | { fault: string };

const DEVICE = '/dev/kvm';
const USUAL_EMULATOR = 'qemu-system-x86_64';
const TRIAL_LIMIT_MS = 20_000;

/** How QEMU says that KVM has given up on a guest, which it then leaves paused. */
export const KVM_GAVE_UP = /KVM internal error|KVM: entry failed|KVM: unknown exit|kvm run failed/;

/** The guest is a PC's firmware, by offset, so it needs no BIOS. The processor sees it at 0xf0000. */
const FIRMWARE_BYTES = 2 ** 16;
const FIRMWARE: Record<number, string[]> = {
  0: [
    'c70600100320 c70600200330 c70600308300', // Page tables at 0x1000, which map the first 2 MiB.
    '66b800100000 0f22d8', // cr3 = 0x1000
    'b82006 0f22e0', // cr4 = PAE | OSFXSR | OSXMMEXCPT
    '66b9800000c0 0f32 80cc01 0f30', // EFER |= LME
    '2e660f01160001', // lgdt cs:[0x100]
    '66b833000080 0f22c0', // cr0 = PG | NE | ET | MP | PE
    '66ea80000f000800', // jmp 8:0xf0080
  ],
  128: [
    'b810000000 8ed8 8ec0 8ed0 8ee0 8ee8', // ds = es = ss = fs = gs = 16
    '0fae1c2500400000 0f58c0', // stmxcsr and addps, which fail on a KVM that interprets its guests' kernels.
    'b801000000 0fa2 89ce c1ee1e', // esi = CPUID(1).ecx >> 30, for RDRAND
    'b807000000 31c9 0fa2 c1eb12', // ebx = CPUID(7).ebx >> 18, for RDSEED
    '21f3 83e301 8d4330 66baf803 ee', // Writes "1" to the serial port if it has both, or else "0".
    'f4 ebfd', // hlt, for ever
  ],
  256: [
    '1700 08010f00 0000', // The GDT's limit and address.
    '0000000000000000 ffff0000009baf00 ffff00000093cf00', // Its entries: null, 64-bit code, and data.
  ],
  65520: ['ea000000f0'], // The reset vector: jmp 0xf000:0
};

function firmware(): Buffer {
  const bytes = Buffer.alloc(FIRMWARE_BYTES);
  for (const [at, code] of Object.entries(FIRMWARE)) bytes.write(code.join('').replaceAll(' ', ''), Number(at), 'hex');
  return bytes;
}

function runFirmware(emulator: string, accelerator: 'kvm' | 'tcg', path: string): Promise<Trial> {
  const bare = ['-nodefaults', '-no-user-config', '-no-reboot', '-display', 'none', '-serial', 'stdio', '-m', '16'];
  const args = [...bare, '-accel', accelerator, '-cpu', accelerator === 'kvm' ? 'host' : 'max', '-bios', path];
  const qemu = spawn(emulator, args, { env: PLAIN_ENV, stdio: ['ignore', 'pipe', 'pipe'] });
  const { promise, resolve } = Promise.withResolvers<Trial>();
  const limit = setTimeout(resolve, TRIAL_LIMIT_MS, { fault: 'it hangs' });
  let complaints = '';
  qemu.stdout.on('data', (chunk: Buffer) => resolve({ hasRandom: chunk.includes('1') }));
  qemu.stderr.on('data', (chunk: Buffer) => {
    complaints += chunk;
    const [fault] = KVM_GAVE_UP.exec(complaints) ?? [];
    if (fault) resolve({ fault });
  });
  qemu.on('error', ({ message }) => resolve({ fault: message }));
  qemu.on('close', () => resolve({ fault: complaints.trim().split('\n').at(-1) || 'it crashes' }));
  return promise.finally(() => {
    clearTimeout(limit);
    qemu.kill('SIGKILL');
  });
}

/** Runs the small guest in QEMU, on KVM or by emulation. It never throws. */
export async function tryGuest(accelerator: 'kvm' | 'tcg', emulator: string = USUAL_EMULATOR): Promise<Trial> {
  let folder: string | undefined;
  try {
    folder = await mkdtemp(join(tmpdir(), 'edgetide-kvm-'));
    await writeFile(join(folder, 'firmware'), firmware());
    return await runFirmware(emulator, accelerator, join(folder, 'firmware'));
  } catch (error) {
    return { fault: messageOf(error) };
  } finally {
    if (folder) await rm(folder, { recursive: true, force: true });
  }
}

/** Returns why KVM cannot run guests, if that is sure: the guest fails on it, and the same QEMU can emulate it. */
export async function kvmFault(emulator?: string): Promise<string | undefined> {
  const onKvm = await tryGuest('kvm', emulator);
  if (!('fault' in onKvm)) return undefined;
  if (KVM_GAVE_UP.test(onKvm.fault) || !('fault' in (await tryGuest('tcg', emulator)))) return onKvm.fault;
  // With no QEMU to try, one cause is known: PVM offers a /dev/kvm, but only to kernels that were built for PVM.
  return existsSync('/sys/module/kvm_pvm') ? 'it is PVM, which runs only kernels built for it' : undefined;
}

function mayUseKvm(): Promise<boolean> {
  return access(DEVICE, constants.R_OK | constants.W_OK).then(
    () => true,
    () => false,
  );
}

/** Returns the error of a KVM that is present but broken. One that this user cannot try is not called broken. */
export async function brokenKvm(emulator?: string): Promise<EdgetideError | undefined> {
  const fault = machine() === 'x86_64' && (await mayUseKvm()) && (await kvmFault(emulator));
  if (!fault) return undefined;
  const remedy = 'If this host is a virtual machine, turn on nested virtualization for it. Then restart the agent.';
  return new EdgetideError('unavailable', `${DEVICE} is there, but cannot run a guest (${fault}).`, remedy);
}

/** For `doctor`, and a runtime that needs KVM: throws if it is missing or broken. */
export async function checkKvm(emulator?: string): Promise<string> {
  if (!existsSync(DEVICE)) {
    miss(`There is no ${DEVICE}.`, 'Turn on virtualization in the firmware, and load kvm_intel or kvm_amd.');
  }
  const broken = await brokenKvm(emulator);
  if (broken) throw broken;
  return `${DEVICE} is there`;
}
