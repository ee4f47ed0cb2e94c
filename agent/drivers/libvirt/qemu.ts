import { EdgetideError } from '../../../lib/model/errors.ts';
import { within } from '../../../lib/support/clock.ts';
import { miss } from '../../doctor/finding.ts';
import { brokenKvm, checkKvm, KVM_GAVE_UP, tryGuest } from '../../guests/kvm.ts';
import { tailOfFile } from '../../system/log-file.ts';
import { untilLogged } from './console.ts';
import type { Connection } from './virsh.ts';

export const QEMU_DIR = '/var/log/libvirt/qemu';
// QEMU prints the guest's registers after KVM's complaint.
const COMPLAINT_WITHIN_LINES = 200;
// A failure must reach DNS quickly, with its remedy or without.
const CONSOLE_WAIT_MS = 250;
const UNIKRAFT_LACKS_RANDOM = /Could not initialize the HWRNG|ERR: +\[libukrandom/;
const RANDOM_REMEDY = 'For Unikraft, use KVM on a processor that has both, or QEMU 8.1 or later';

function withEmulation({ problem, remedy }: EdgetideError): EdgetideError {
  return new EdgetideError('unavailable', `${problem} QEMU emulates guests instead, many times more slowly.`, remedy);
}

/** libvirt offers KVM wherever /dev/kvm opens. Where it is broken, this gives emulation and a warning. */
export async function withoutBrokenKvm(connection: Connection): Promise<Connection> {
  const broken = connection.domainType === 'kvm' && (await brokenKvm(connection.emulator));
  return broken ? { ...connection, domainType: 'qemu', warning: withEmulation(broken).message } : connection;
}

/** Since 0.17, Unikraft stops its boot on an x86 processor that cannot make random numbers. */
async function lacksRandom({ domainType, machine, emulator }: Connection): Promise<boolean> {
  const trial = machine === 'x86_64' ? await tryGuest(domainType === 'kvm' ? 'kvm' : 'tcg', emulator) : {};
  return 'hasRandom' in trial && !trial.hasRandom;
}

/** For `doctor`: throws if guests are emulated, or lack what Unikraft needs. `connection` is absent if libvirt is. */
export async function checkProcessor(connection: Connection | undefined): Promise<string> {
  const faults: Pick<EdgetideError, 'problem' | 'remedy'>[] = [];
  const found = await checkKvm(connection?.emulator).catch((error) => void faults.push(withEmulation(error)));
  if (connection && (await lacksRandom(connection))) {
    const problem = 'Guests lack RDRAND or RDSEED, so Unikraft 0.17 and later cannot boot.';
    faults.push({ problem, remedy: `${RANDOM_REMEDY}.` });
  }
  if (found && faults.length === 0) return found;
  return miss(faults.map(({ problem }) => problem).join(' '), faults.map(({ remedy }) => remedy).join(' '));
}

/** Adds the cause and remedy to the words for a Unikraft guest's end, if its console shows that lack. */
export async function explainUnikraft(ending: string, consoleLog: string): Promise<string> {
  await untilLogged(consoleLog, CONSOLE_WAIT_MS);
  const output = await within(CONSOLE_WAIT_MS, tailOfFile(consoleLog, 50)).catch(() => '');
  if (!UNIKRAFT_LACKS_RANDOM.test(output ?? '')) return ending;
  return `${ending}, since Unikraft needs the instructions RDRAND and RDSEED. ${RANDOM_REMEDY}`;
}

/** libvirt shows a guest that KVM gave up on as merely paused. Returns the words for its end, if it is one. */
export async function kvmEnding(name: string): Promise<string | undefined> {
  const log = await tailOfFile(`${QEMU_DIR}/${name}.log`, COMPLAINT_WITHIN_LINES).catch(() => '');
  // The log also has QEMU's arguments, and so the user's own words, but never at the start of a line.
  const [complaint] = new RegExp(`^(?:error: )?(?:${KVM_GAVE_UP.source})`, 'm').exec(log) ?? [];
  return complaint && `was stopped by KVM (${complaint}). Check the host with \`edgetide doctor\``;
}

/** SELinux lets virtlogd write only among libvirt's own files, so there the console is logged beside QEMU's log. */
export function confinedConsoleLog(name: string): string {
  return `${QEMU_DIR}/${name}-console.log`;
}
