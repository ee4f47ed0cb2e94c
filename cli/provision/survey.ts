import { EdgetideError } from '../../lib/model/errors.ts';
import { PACKAGE_MANAGERS } from './haproxy.ts';
import { CURRENT_RELEASE } from './layout.ts';
import { type Shell, sh } from './ssh/shell.ts';

export interface Survey {
  hostname: string;
  /** As `uname -m` has it. */
  machine: string;
  /** Of its programs, which can be 32 under a 64-bit kernel. */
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
