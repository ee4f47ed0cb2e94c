import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';
import { EdgetideError } from '../../lib/model/errors.ts';
import { CURRENT_RELEASE } from './layout.ts';
import type { Operator } from './operator.ts';
import { type Shell, sh } from './ssh/shell.ts';

/** The script by which each package manager installs HAProxy without asking. */
const PACKAGE_MANAGERS: Record<string, string> = {
  // A new machine's lists are empty or stale, but one broken source among them must not stop the install.
  'apt-get': `apt-get update -qq || true
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 haproxy`,
  dnf: 'dnf install -y -q haproxy',
  yum: 'yum install -y -q haproxy',
  zypper: 'zypper --non-interactive --quiet install haproxy',
  apk: 'apk add --quiet --no-cache haproxy',
  pacman: 'pacman -S --noconfirm --needed haproxy',
};

export interface Survey {
  hostname: string;
  /** The output of `uname -m`. */
  machine: string;
  /** The word size of its programs, which can be 32 under a 64-bit kernel. */
  bits: string;
  musl: boolean;
  systemd: boolean;
  haproxy: boolean;
  packageManager?: string;
  /** The text of the running release's settings, if there is one. */
  settings?: string;
}

export async function surveyHost(root: Shell): Promise<Survey> {
  const output = await root.run(
    'look at the host',
    sh`echo "system=$(uname -s)"
    echo "hostname=$(uname -n)"
    echo "machine=$(uname -m)"
    echo "bits=$(getconf LONG_BIT 2>/dev/null)"
    if ldd --version 2>&1 | grep -qi musl; then echo musl=yes; fi
    if [ -d /run/systemd/system ]; then echo systemd=yes; fi
    echo "haproxy=$(command -v haproxy)"
    for program in ${Object.keys(PACKAGE_MANAGERS)}; do
      if command -v "$program" >/dev/null; then echo "packageManager=$program"; break; fi
    done
    if [ -f ${CURRENT_RELEASE}/settings.json ]; then printf settings=; tr -d '\n' < ${CURRENT_RELEASE}/settings.json; fi`,
  );
  const facts = Object.fromEntries([...output.matchAll(/^(\w+)=(.+)$/gm)].map(([, name, value]) => [name, value]));
  if (facts.system !== 'Linux') {
    throw new EdgetideError('invalid', `${root.session.hop.host} runs ${facts.system}.`, 'A host must run Linux.');
  }
  const { hostname = '', machine = '', bits = '', musl, systemd, haproxy, packageManager, settings } = facts;
  return { hostname, machine, bits, musl: !!musl, systemd: !!systemd, haproxy: !!haproxy, packageManager, settings };
}

// The third word of SSH_CONNECTION is the address that sshd accepted on. `ip route get` sends no packet.
const OWN_ADDRESSES = `set -- \${SSH_CONNECTION:-}; echo "\${3:-}"
  for outside in 192.0.2.1 2001:db8::1; do
    ip route get $outside 2>/dev/null | sed -n 's/.* src \\([^ ]*\\).*/\\1/p'
  done`;

/** Whether a client on another machine could reach a host at this address. */
export function isReachableByClients(address: string): boolean {
  if (!isIP(address) || address.includes('%')) return false;
  return !['loopback', 'linkLocal', 'unspecified', 'multicast', 'broadcast'].includes(ipaddr.process(address).range());
}

/**
 * Returns the first of these that clients can reach: the address that was dialled, which behind NAT is the outer one;
 * the one that sshd accepted on; that of the default route. Through a forwarded port or a reverse tunnel, the first two
 * are loopback.
 */
export async function addressOf(user: Shell): Promise<string | undefined> {
  const dialled = user.session.peer ?? user.session.hop.host;
  if (isReachableByClients(dialled)) return dialled;
  return (await user.run('find its address', OWN_ADDRESSES)).split('\n').find(isReachableByClients);
}

/** Installs HAProxy, if --yes was given or the operator agrees. */
export async function offerHaproxy(root: Shell, survey: Survey, agreed: boolean, operator: Operator): Promise<void> {
  const manager = survey.packageManager;
  const problem = `${root.session.hop.host} has no HAProxy, which forwarded networking needs.`;
  const script = PACKAGE_MANAGERS[manager ?? ''];
  if (!script) throw new EdgetideError('unavailable', problem, 'Install it there, or choose --network routed.');
  if (!(agreed || (await operator.confirm(`${problem} Install it with ${manager}?`)))) {
    const remedy = `Add --yes to install it with ${manager}, or choose --network routed.`;
    throw new EdgetideError('unavailable', problem, remedy);
  }
  await root.run('install HAProxy', script);
  operator.tell({ step: 'haproxy', status: 'ok', detail: `installed with ${manager}` });
}
