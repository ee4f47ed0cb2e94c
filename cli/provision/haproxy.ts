import { EdgetideError } from '../../lib/model/errors.ts';
import type { Operator } from './operator.ts';
import type { Shell } from './ssh/shell.ts';

/** How each installs HAProxy without a question. */
export const PACKAGE_MANAGERS: Record<string, string> = {
  // A new machine's lists are empty or stale, but one broken source among them must not stop the install.
  'apt-get': `apt-get update -qq || true
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=120 haproxy`,
  dnf: 'dnf install -y -q haproxy',
  yum: 'yum install -y -q haproxy',
  zypper: 'zypper --non-interactive --quiet install haproxy',
  apk: 'apk add --quiet --no-cache haproxy',
  pacman: 'pacman -S --noconfirm --needed haproxy',
};

export async function offerHaproxy(
  root: Shell,
  manager: string | undefined,
  agreed: boolean | undefined,
  operator: Operator,
): Promise<void> {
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
