import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../lib/client/client.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { Host, HostAccess } from '../../lib/model/host.ts';
import { DIAL_LATER, sshAddressText } from '../../lib/model/ssh.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';
import type { SshSession } from '../../lib/support/ssh-session.ts';
import type { Operator } from './operator.ts';
import { Shell } from './ssh/shell.ts';
import { permitTunnel, tunnelLine } from './tunnel-key.ts';

const ASK_AGAIN_MS = 2000;
// Enough for the orchestrator to wait its turn at a jump host, and then at the host.
const MOST_ASKS = 35;

export interface Joining {
  client: Client;
  /** The orchestrator's. */
  publicKey: string;
  /** The user's, to each jump host and then to the host. */
  sessions: SshSession[];
  operator: Operator;
  force?: boolean;
  labels?: HostAccess['labels'];
  site?: string;
}

export function joinDirectly(agent: HostAccess, { client, sessions, force, labels, site }: Joining): Promise<Host> {
  const dialled = String(sessions.at(-1)?.hop.host);
  const { hostname, port } = new URL(agent.url);
  const url = ['0.0.0.0', '[::]'].includes(hostname)
    ? `https://${hostAndPort(dialled, Number(port || 443))}`
    : agent.url;
  return client.addHost({ ...agent, url, labels, site }, force);
}

/** Lets the orchestrator's own key as far as the agent's port, and gives it the host keys that we have checked. */
export async function joinByTunnel(agent: HostAccess, joining: Joining): Promise<Host> {
  const { publicKey, sessions, operator, labels, site } = joining;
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
  const host = await addInTurn({ ...agent, labels, site, ssh: sessions.map(({ hop }) => hop) }, joining);
  // An earlier port stayed open until now, in case the upgrade had to be undone.
  await permitTunnel(new Shell(sessions.at(-1) as SshSession), publicKey, agentPort, true).catch(() => undefined);
  return host;
}

/** Waits while the orchestrator puts off its dial. That also paces a script that adds many hosts behind one jump host. */
async function addInTurn(access: HostAccess, { client, operator, force }: Joining): Promise<Host> {
  for (let asks = 1; ; asks++) {
    try {
      return await client.addHost(access, force);
    } catch (error) {
      if (!(error instanceof EdgetideError) || error.remedy !== DIAL_LATER || asks === MOST_ASKS) throw error;
      if (asks === 1) operator.tell({ step: 'tunnel', status: 'ok', detail: `waiting. ${error.message}` });
      await sleep(ASK_AGAIN_MS);
    }
  }
}
