import type { Client } from '../../lib/client/client.ts';
import { messageOf } from '../../lib/model/errors.ts';
import type { Host } from '../../lib/model/host.ts';
import { unknownSite } from '../../lib/model/site.ts';
import { publicKeySchema } from '../../lib/model/ssh.ts';
import { validate } from '../../lib/model/validate.ts';
import type { SshSession } from '../../lib/support/ssh-session.ts';
import { type JoinContext, joinByTunnel, joinDirectly } from './join.ts';
import { CONTROL, INSTALL_DIR } from './layout.ts';
import { ensureNode, type NodeSource } from './node.ts';
import type { Operator, Step } from './operator.ts';
import { Release } from './release.ts';
import { type AgentArguments, argumentsOf, movedWarning, nextSettings, parseSettings } from './settings.ts';
import { connectAsUser, type SshOptions } from './ssh/connect.ts';
import { becomeRoot, Shell } from './ssh/shell.ts';
import { addressOf, offerHaproxy, surveyHost } from './survey.ts';

export interface HostRequest extends SshOptions, NodeSource {
  /** `[user@]host[:port]`. */
  target: string;
  /** The flags for the agent. */
  flags: AgentArguments;
  /** Which of the agent's flags `doctor` takes too. */
  doctorFlags: readonly string[];
  sudoPassword?: string;
  direct?: boolean;
  /** Install HAProxy without asking. */
  yes?: boolean;
  force?: boolean;
  labels?: Host['labels'];
  site?: string;
}

export interface AddedHost {
  host: Host;
  /** The host's IP address as other machines reach it, if that could be found. */
  address: string | undefined;
}

/** Installs or upgrades the agent over SSH, and joins it to the fleet. A failure leaves an earlier agent running. */
export async function addHostOverSsh(request: HostRequest, client: Client, operator: Operator): Promise<AddedHost> {
  // The orchestrator is asked first, so that the host is left untouched if it is down or refuses.
  const subject = { name: 'The orchestrator’s key', remedy: 'Check --url.' };
  const publicKey = validate(publicKeySchema, (await client.tunnelKey()).publicKey, subject);
  if (request.site !== undefined && !(await client.sites()).sites.some(({ name }) => name === request.site)) {
    throw unknownSite(request.site);
  }
  const finished = new AbortController();
  try {
    const sessions = await connectAsUser(request.target, request, operator, finished.signal);
    return await install(request, { client, publicKey, sessions, operator, force: request.force });
  } finally {
    finished.abort();
  }
}

async function install(request: HostRequest, context: JoinContext): Promise<AddedHost> {
  const { operator, sessions } = context;
  const user = new Shell(sessions.at(-1) as SshSession);
  const root = await becomeRoot(user, request.sudoPassword, operator);
  const survey = await surveyHost(root);
  const address = await addressOf(user);
  const earlier = survey.settings === undefined ? undefined : parseSettings(survey.settings);
  const settings = nextSettings(earlier, request, { reachedAt: address, hostname: survey.hostname });
  operator.tell({ step: 'settings', status: 'ok', detail: argumentsOf(settings.flags).join(' ') });
  const moved = movedWarning(settings, address);
  if (moved) operator.tell(moved);

  if (settings.flags['--network'] === 'forwarded' && !survey.haproxy) {
    await offerHaproxy(root, survey, request.yes === true, operator);
  }
  const node = await ensureNode(root, survey, request, operator);
  const release = new Release(root);
  try {
    await release.stage(node, settings);
    operator.tell({ step: 'upload', status: 'ok', detail: `the agent is in ${INSTALL_DIR}` });
    const checked = Object.entries(settings.flags).filter(([flag]) => request.doctorFlags.includes(flag));
    await release.examine(argumentsOf(Object.fromEntries(checked)), operator);
    const agent = { ...(await release.activate()), labels: request.labels, site: request.site };
    operator.tell(startStep(survey.systemd, earlier ? 'is upgraded, and runs' : 'runs'));
    const host = await (settings.direct ? joinDirectly : joinByTunnel)(agent, context).catch(async (error: unknown) => {
      if (earlier) operator.tell(await rollBack(release));
      throw error;
    });
    return { host, address };
  } catch (error) {
    await release.discard().catch(() => undefined);
    throw error;
  }
}

function startStep(systemd: boolean, runs: string): Step {
  if (systemd) return { step: 'agent', status: 'ok', detail: `${runs} as the systemd unit edgetide-agent` };
  const detail = `${runs} as a detached process. There is no systemd, so it will not survive a reboot.`;
  return { step: 'agent', status: 'warn', detail, remedy: `Have the host run \`${CONTROL} start\` as it boots.` };
}

function rollBack(release: Release): Promise<Step> {
  return release.rollBack().then(
    () => ({ step: 'agent', status: 'warn', detail: 'It could not join, so the earlier agent runs again.' }),
    (error: unknown) => ({ step: 'agent', status: 'fail', detail: messageOf(error) }),
  );
}
