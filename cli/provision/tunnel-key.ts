import { isLoopback } from '../../lib/support/addresses.ts';
import { type Shell, sh } from './ssh/shell.ts';

const KEYS_CHANGED = 75;
const TRIES = 20;
const TAKE_LOCK = `umask 077; mkdir -p "$HOME/.ssh"
  if command -v flock >/dev/null; then exec 9< "$HOME/.ssh"; flock 9 || true; fi`;

/**
 * The authorized_keys line that lets `publicKey` connect to `destination`, and do nothing else. sshd heeds only a key's
 * first line, so a jump host's one line keeps the destinations that it had.
 */
export function tunnelLine(publicKey: string, destination: string, earlierLine: string, dropOwnPorts = false): string {
  const earlier = [...earlierLine.matchAll(/permitopen="([^"\s]+)"/g)].map(([, each]) => String(each));
  const kept = earlier.filter((each) => !(dropOwnPorts && isLoopback(each.replace(/:\d+$/, ''))));
  const options = [
    'restrict',
    'port-forwarding',
    ...[...new Set([...kept, destination])].map((each) => `permitopen="${each}"`),
    // port-forwarding also allows listening, and this file has no way to say "nowhere". Port 1 is the nearest thing.
    'permitlisten="127.0.0.1:1"',
    'command="false"',
  ];
  return `${options.join(',')} ${publicKey} edgetide-tunnel`;
}

/** Puts the line in the user's authorized_keys, and leaves the other lines as they are. */
export async function permitTunnel(
  user: Shell,
  publicKey: string,
  destination: string,
  dropOwnPorts = false,
): Promise<void> {
  const findLine = sh`grep -aF ${publicKey} "$HOME/.ssh/authorized_keys" 2>/dev/null || true`;
  for (let tries = 1; ; tries++) {
    const earlier = await user.run('read authorized_keys', findLine);
    const line = tunnelLine(publicKey, destination, earlier, dropOwnPorts);
    if (line === earlier) return;
    // Hosts behind one jump host may be added at the same time, so the line is replaced only if it is still the same.
    const outcome = await user.attempt(
      `${TAKE_LOCK}\nline=$(${findLine})\n` +
        sh`[ "$line" = ${earlier} ] || exit ${String(KEYS_CHANGED)}
        keys=$(readlink -f "$HOME/.ssh/authorized_keys")
        touch "$keys"
        cp -p "$keys" "$keys.edgetide"
        grep -avF ${publicKey} "$keys" > "$keys.edgetide" || [ $? = 1 ]
        printf '%s\n' ${line} >> "$keys.edgetide"
        mv "$keys.edgetide" "$keys"`,
    );
    if (outcome.code === 0) return;
    if (outcome.code !== KEYS_CHANGED || tries === TRIES) throw user.failure('write authorized_keys', outcome);
  }
}
