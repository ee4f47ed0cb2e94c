import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../lib/client/client.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { Host, HostAccess } from '../../lib/model/host.ts';
import { DIAL_LATER, sshAddressText } from '../../lib/model/ssh.ts';
import { hostAndPort, isLoopback } from '../../lib/support/addresses.ts';
import type { SshSession } from '../../lib/support/ssh-session.ts';
import type { Operator } from './operator.ts';
import { Shell, sh } from './ssh/shell.ts';

const RETRY_MS = 2000;
// Enough for the orchestrator to wait out its dial limit at a jump host, and then at the host.
const MOST_TRIES = 35;

export interface JoinContext {
  client: Client;
  /** The orchestrator's SSH key. */
  publicKey: string;
  /** The user's SSH sessions: to each jump host, and then to the host. */
  sessions: SshSession[];
  operator: Operator;
  force?: boolean;
}

export function joinDirectly(agent: HostAccess, { client, sessions, force }: JoinContext): Promise<Host> {
  const dialled = String(sessions.at(-1)?.hop.host);
  const { hostname, port } = new URL(agent.url);
  const isOnAll = ['0.0.0.0', '[::]'].includes(hostname);
  const url = isOnAll ? `https://${hostAndPort(dialled, Number(port || 443))}` : agent.url;
  return client.addHost({ ...agent, url }, force);
}

/** Authorizes the orchestrator's key for the agent's port only, and passes it the host keys that were checked here. */
export async function joinByTunnel(agent: HostAccess, context: JoinContext): Promise<Host> {
  const { publicKey, sessions, operator } = context;
  const agentPort = `127.0.0.1:${new URL(agent.url).port || 80}`;
  for (const [index, session] of sessions.entries()) {
    const next = sessions[index + 1]?.hop;
    const destination = next ? hostAndPort(next.host, next.port) : agentPort;
    const who = sshAddressText(session.hop);
    try {
      await permitTunnel(new Shell(session), publicKey, destination);
      operator.tell({ step: 'tunnel', status: 'ok', detail: `${who} lets the orchestrator through to ${destination}` });
    } catch (error) {
      // A jump host may give no shell, or keep its keys elsewhere. Its owner may have added the line already.
      const remedy = `The authorized keys of ${who} need: ${tunnelLine(publicKey, destination, '')}`;
      operator.tell({ step: 'tunnel', status: 'warn', detail: messageOf(error), remedy });
    }
  }
  const host = await addWhenDialled({ ...agent, ssh: sessions.map(({ hop }) => hop) }, context);
  // The earlier agent's port stayed permitted until now, in case the upgrade had to be rolled back.
  await permitTunnel(new Shell(sessions.at(-1) as SshSession), publicKey, agentPort, true).catch(() => undefined);
  return host;
}

/** Retries while the orchestrator limits its SSH dials. That also paces a script that adds many hosts. */
async function addWhenDialled(access: HostAccess, { client, operator, force }: JoinContext): Promise<Host> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await client.addHost(access, force);
    } catch (error) {
      if (!(error instanceof EdgetideError) || error.remedy !== DIAL_LATER || attempt === MOST_TRIES) throw error;
      if (attempt === 1) operator.tell({ step: 'tunnel', status: 'ok', detail: `waiting. ${error.message}` });
      await sleep(RETRY_MS);
    }
  }
}

const KEYS_CHANGED = 75;
const WRITE_TRIES = 20;
const TAKE_LOCK = `umask 077; mkdir -p "$HOME/.ssh"
  if command -v flock >/dev/null; then exec 9< "$HOME/.ssh"; flock 9 || true; fi`;

/**
 * Returns the authorized_keys line that lets `publicKey` connect to `destination` and do nothing else. sshd reads only
 * a key's first line, so the line keeps the destinations of `earlierLine`.
 */
export function tunnelLine(publicKey: string, destination: string, earlierLine: string, dropOwnPorts = false): string {
  const earlier = [...earlierLine.matchAll(/permitopen="([^"\s]+)"/g)].map(([, each]) => String(each));
  const kept = earlier.filter((each) => !(dropOwnPorts && isLoopback(each.replace(/:\d+$/, ''))));
  const options = [
    'restrict',
    'port-forwarding',
    ...[...new Set([...kept, destination])].map((each) => `permitopen="${each}"`),
    // port-forwarding also allows listening, which authorized_keys cannot forbid. Port 1 alone comes closest.
    'permitlisten="127.0.0.1:1"',
    'command="false"',
  ];
  return `${options.join(',')} ${publicKey} edgetide-tunnel`;
}

/** Puts the line in the user's authorized_keys, and leaves the other lines as they are. */
async function permitTunnel(user: Shell, publicKey: string, destination: string, dropOwnPorts = false): Promise<void> {
  const findLine = sh`grep -aF ${publicKey} "$HOME/.ssh/authorized_keys" 2>/dev/null || true`;
  for (let tries = 1; ; tries++) {
    const earlier = await user.run('read authorized_keys', findLine);
    const line = tunnelLine(publicKey, destination, earlier, dropOwnPorts);
    if (line === earlier) return;
    // Hosts behind one jump host may be added at the same time, so the line is replaced only if it is still the same.
    const result = await user.attempt(
      `${TAKE_LOCK}\nline=$(${findLine})\n` +
        sh`[ "$line" = ${earlier} ] || exit ${String(KEYS_CHANGED)}
        keys=$(readlink -f "$HOME/.ssh/authorized_keys")
        touch "$keys"
        cp -p "$keys" "$keys.edgetide"
        grep -avF ${publicKey} "$keys" > "$keys.edgetide" || [ $? = 1 ]
        printf '%s\n' ${line} >> "$keys.edgetide"
        mv "$keys.edgetide" "$keys"`,
    );
    if (result.code === 0) return;
    if (result.code !== KEYS_CHANGED || tries === WRITE_TRIES) throw user.failure('write authorized_keys', result);
  }
}
