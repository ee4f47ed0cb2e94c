// A tender is the program that loads a Solo5 guest and confines it: `hvt` with KVM, and `spt` with seccomp alone.

import { execFile } from 'node:child_process';
import { constants, statSync } from 'node:fs';
import { promisify } from 'node:util';
import { codeOf, EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { miss } from '../../doctor/finding.ts';
import { checkKvm } from '../../guests/kvm.ts';
import { findProgram, LIMIT_MS } from '../../system/program.ts';
import { TRIAL_UID } from './users.ts';

/** In order of preference, since KVM is the stronger wall. */
const TARGETS = ['hvt', 'spt'] as const;
export type Target = (typeof TARGETS)[number];

export interface Tender {
  target: Target;
  path: string;
  version: string;
  /** A group that its guests need, in place of their own. */
  gid?: number;
}

const INSTALL =
  'Build Solo5 (github.com/Solo5/solo5) with `./configure.sh && make`, or with `opam install solo5`, and copy ' +
  'solo5-spt and solo5-hvt to /usr/local/bin. Debian does not package it.';
const FOR_ALL = constants.S_IROTH | constants.S_IWOTH;
const FOR_GROUP = constants.S_IRGRP | constants.S_IWGRP;

/** A tender opens its tap through this device. Anyone may, since the kernel then asks who owns the tap. */
export function checkTunDevice(): string {
  const device = statSync('/dev/net/tun', { throwIfNoEntry: false });
  if (!device) miss('There is no /dev/net/tun, so guests can have no network.', 'Run `modprobe tun`.');
  if ((device.mode & FOR_ALL) === FOR_ALL) return 'guests can open /dev/net/tun';
  return miss(
    'Only root can open /dev/net/tun, and guests are not root.',
    'Run `chmod 666 /dev/net/tun`, as udev does.',
  );
}

/** Returns the group through which a guest can open /dev/kvm, if it needs one. */
function kvmGroup(): number | undefined {
  const { mode, gid } = statSync('/dev/kvm');
  if ((mode & FOR_ALL) === FOR_ALL) return undefined;
  if ((mode & FOR_GROUP) === FOR_GROUP && gid !== 0) return gid;
  const remedy = 'Run `chgrp kvm /dev/kvm && chmod 660 /dev/kvm`, as udev does.';
  return miss('Only root can open /dev/kvm, and guests are not root.', remedy);
}

/** Runs the tender as a guest's user, who may not be able to reach it. */
async function versionOf(path: string): Promise<string> {
  const options = { uid: TRIAL_UID, gid: TRIAL_UID, cwd: '/', env: {}, timeout: LIMIT_MS.usual };
  try {
    const { stderr } = await promisify(execFile)(path, ['--version'], options);
    return /version v?(\d\S*)/.exec(stderr)?.[1] ?? 'of an unknown version';
  } catch (error) {
    if (codeOf(error) === 'EACCES')
      miss(`Only some users can run ${path}.`, 'Copy it to /usr/local/bin, with mode 755.');
    if (codeOf(error) === 'EINVAL') {
      miss(`This host has no user ID ${TRIAL_UID} for a guest.`, 'Run the agent outside a user namespace.');
    }
    return miss(`${path} does not run: ${messageOf(error).trim().split('\n').at(-1)}`, INSTALL);
  }
}

/** Throws unless a guest could run under this tender. */
export async function findTender(target: Target): Promise<Tender> {
  const path = findProgram(`solo5-${target}`) ?? miss(`solo5-${target} is not on the PATH.`, INSTALL);
  if (process.getuid?.() !== 0) {
    miss('Only root can give Solo5 guests their taps and users.', 'Run the agent as root. Its guests will not be.');
  }
  const version = await versionOf(path);
  if (target === 'spt') return { target, path, version };
  await checkKvm();
  return { target, path, version, gid: kvmGroup() };
}

/** Returns the tenders that work, the preferred one first. It throws if there is none. */
export async function findTenders(): Promise<[Tender, ...Tender[]]> {
  const installed = TARGETS.filter((target) => findProgram(`solo5-${target}`));
  if (installed.length === 0) miss('Neither solo5-spt nor solo5-hvt is on the PATH.', INSTALL);
  const working: Tender[] = [];
  let fault: unknown;
  for (const target of installed) {
    try {
      working.push(await findTender(target));
    } catch (error) {
      if (!(error instanceof EdgetideError)) throw error;
      fault = error;
    }
  }
  const [first, ...others] = working;
  if (!first) throw fault;
  return [first, ...others];
}
