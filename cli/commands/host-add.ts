import { readFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { HostInfo } from '../../lib/model/host.ts';
import { changeLabels, type Labels } from '../../lib/model/host-labels.ts';
import { subnetsOf } from '../../lib/model/offer.ts';
import { runtimeOf } from '../../lib/model/runtimes.ts';
import { isLoopback, withoutBrackets } from '../../lib/support/addresses.ts';
import type { AddedHost, HostRequest } from '../provision/add-host.ts';
import type { Operator } from '../provision/operator.ts';
import type { AgentArguments } from '../provision/settings.ts';
import { type ClientOptions, checkNameFlag, clientCommand, clientOf } from '../support/options.ts';
import { type JsonFlag, report, table } from '../support/output.ts';
import { askUnseen, confirm, readPipedLine } from '../support/prompts.ts';
import { CLUSTER_FLAGS } from '../support/runtime-options.ts';
import { agentCommand } from './agent.ts';
import { doctorCommand } from './doctor.ts';
import { labelArgument } from './host.ts';

interface AddOptions extends ClientOptions, Omit<HostRequest, 'target' | 'flags' | 'doctorFlags' | 'sudoPassword'> {
  name?: string;
  label?: Labels;
  tokenFile?: string;
  fingerprint?: string;
  sudoPasswordStdin?: boolean;
}

const FOR_BOTH_FORMS = ['--url', '--json', '--force', '--label', '--site', '--name'];
const FOR_A_URL = ['--token-file', '--fingerprint'];

export function hostAddCommand(): Command {
  const mirror = new Option('--node-mirror <url>', 'where to get Node.js for a host that has none fit');
  const command = clientCommand('add', 'install or upgrade a host’s agent over SSH, and add it to the fleet')
    .argument('<host>', '[user@]host[:port]; or the URL that a running agent prints')
    .option('--force', 'take it from another orchestrator; another fleet’s instances there may then be removed')
    .option('--label <key=value>', 'a label that services can ask for; repeat it for more', labelOption)
    .option('--site <name>', 'the site that it is in (default: the one it had, or default)')
    .optionsGroup('Over SSH:')
    .option('-i, --identity <file>', 'a private key to try before the SSH agent and the default keys')
    .option('-J, --jump <hosts>', 'jump hosts, as [user@]host[:port] with commas')
    .option('--host-key <fingerprint>', 'trust a new host if it has this key; repeat it for jump hosts', hostKeyOption)
    .option('--accept-new', 'trust any host that is not yet in known_hosts')
    .option('--sudo-password-stdin', 'read sudo’s password from standard input')
    .option('-y, --yes', 'install HAProxy, if it is needed, without asking')
    .option('--direct', 'have the orchestrator reach the agent by HTTPS, not through a tunnel')
    .option('--no-direct', 'go back to a tunnel')
    .addOption(mirror.env('EDGETIDE_NODE_MIRROR').default('https://nodejs.org/dist'))
    .option(
      '--node-sha256 <hex>',
      'the checksum of the Node.js archive (default: from the mirror’s SHASUMS256.txt)',
      checksumOption,
    )
    .optionsGroup('With a URL:')
    .option('--token-file <file>', 'the agent’s token, or a copy of it')
    .option('--fingerprint <hex>', 'the fingerprint of the agent’s certificate, for an https URL');
  const flags = addAgentFlags(command, {
    '--name': 'the name in the fleet (default: the machine’s own)',
    '--network': 'forwarded or routed (default: forwarded, or routed with --subnet)',
    '--advertise':
      'the address that clients reach a forwarded host at (default: the one that SSH reached, if not loopback)',
    '--address': 'where it listens, with --direct (default: everywhere)',
  });
  return command.action(async (target: string, options: AddOptions) => {
    const isUrl = /^https?:\/\//.test(target);
    refuseMisplacedFlags(command, isUrl);
    const { host, address } = await (isUrl ? addByUrl(target, options) : addBySsh(target, options, flags));
    const routes = routesFor(host.info, address ?? '');
    const runtimes = host.info?.runtimes.map(({ name }) => name).join(' and ');
    const forwarded = host.info?.advertise ? ` Clients reach it at ${host.info.advertise}.` : '';
    const joined = `${host.name} has joined, with ${runtimes}.${forwarded}`;
    report(
      options,
      { ...host, routes },
      routes.length > 0 ? `${joined} ${routesText(routes)}` : joined,
      host.incompatible && host.problem,
    );
  });
}

async function addBySsh(target: string, options: AddOptions, flags: AgentArguments): Promise<AddedHost> {
  if (options.name !== undefined) checkNameFlag(options.name, 'The host');
  const { addHostOverSsh } = await import('../provision/add-host.ts');
  const sudoPassword = options.sudoPasswordStdin && !process.stdin.isTTY ? await readPipedLine() : undefined;
  const doctorFlags = doctorCommand().options.flatMap(({ long }) => long ?? []);
  const request = { ...options, labels: options.label, target, flags, doctorFlags, sudoPassword };
  return addHostOverSsh(request, clientOf(options), terminalOperator(options));
}

/** Steps go to standard output, and questions to standard error. */
function terminalOperator(options: JsonFlag): Operator {
  return {
    tell(step): void {
      const line = `${step.status.padEnd(5)} ${step.step.padEnd(14)} ${step.detail}`;
      report(options, step, line, step.remedy && `${' '.repeat(21)}→ ${step.remedy}`);
    },
    confirm,
    askSecret: async (prompt) => (process.stdin.isTTY ? askUnseen(prompt) : undefined),
  };
}

async function addByUrl(url: string, options: AddOptions): Promise<AddedHost> {
  const { name, site, fingerprint, tokenFile, label: labels } = options;
  const remedy = 'Copy the file `token` from the agent’s data directory, and name the copy with --token-file.';
  if (tokenFile === undefined) throw new EdgetideError('invalid', 'An agent’s URL needs its token.', remedy);
  const token = await readFile(tokenFile, 'utf8').catch((error: unknown) => {
    throw new EdgetideError('invalid', `Cannot read the token: ${messageOf(error)}.`, remedy);
  });
  const access = { name, site, url, fingerprint, labels, token: token.trim() };
  const host = await clientOf(options).addHost(access, options.force);
  return { host, address: withoutBrackets(new URL(url).hostname) };
}

function refuseMisplacedFlags(command: Command, isUrl: boolean): void {
  const given = command.options.filter((option) => command.getOptionValueSource(option.attributeName()) === 'cli');
  const stray = given.find(({ long = '' }) => !FOR_BOTH_FORMS.includes(long) && FOR_A_URL.includes(long) !== isUrl);
  if (!stray) return;
  const problem = `${stray.long} is only for ${isUrl ? 'a host that is added over SSH' : 'an agent’s URL'}.`;
  const remedy = isUrl ? 'Leave it out, or give [user@]host.' : 'Leave it out, or give the URL with its https://.';
  throw new EdgetideError('invalid', problem, remedy);
}

function labelOption(text: string, earlier?: Labels): Labels | undefined {
  if (!text.includes('=')) throw new InvalidArgumentError('It must be KEY=VALUE, such as disk=ssd.');
  return changeLabels(undefined, labelArgument(text, earlier));
}

function hostKeyOption(text: string, earlier: string[] = []): string[] {
  if (/^SHA256:[A-Za-z0-9+/]{43}$/.test(text)) return [...earlier, text];
  throw new InvalidArgumentError('It must be SHA256: and 43 characters, as `ssh-keygen -l` prints it.');
}

function checksumOption(text: string): string {
  if (/^[0-9a-f]{64}$/i.test(text)) return text.toLowerCase();
  throw new InvalidArgumentError('It must be 64 hexadecimal digits.');
}

const SET_BY_INSTALLER = ['--data-dir', '--ready-file', '--ephemeral', '--json'];

/**
 * Adds the agent's flags to `command`, with their checks but not their defaults, which the host works out. Parsing
 * fills the returned object with the flags that were given, as they were typed.
 */
function addAgentFlags(command: Command, descriptions: Record<string, string>): AgentArguments {
  const given: AgentArguments = {};
  for (const { long = '', flags, description, parseArg } of agentCommand().options) {
    if (SET_BY_INSTALLER.includes(long) || CLUSTER_FLAGS.includes(long)) continue;
    const option = new Option(flags, descriptions[long] ?? description);
    option.helpGroup('For the agent (kept for the next time):');
    command.addOption(option.argParser((text) => parseArg?.(text, undefined) ?? text));
    command.on(`option:${option.name()}`, (text?: string) => {
      given[long] = text ?? true;
    });
  }
  return given;
}

interface NetworkCommand {
  on: 'router' | 'host';
  command: string;
}

/** Returns the routes and firewall rules that let clients on other machines reach a routed host's instances. */
export function routesFor(info: HostInfo | undefined, address: string): NetworkCommand[] {
  if (!info || info.advertise) return [];
  // Some Pod networks, such as Calico's, do not publish their ranges.
  if (info.runtimes.some(({ cluster }) => cluster?.ranges.length === 0))
    return [{ on: 'router', command: 'ip route add POD_RANGE via NODE_ADDRESS' }];
  const routed = info.runtimes.filter(({ name }) => runtimeOf(name).network !== 'loopback');
  const subnets = [...new Set(routed.flatMap(subnetsOf))];
  const ranges = info.runtimes.flatMap(({ cluster }) => cluster?.ranges ?? []);
  const chains = info.runtimes.flatMap(({ name }) => runtimeOf(name).firewallChain ?? []);
  return subnets.flatMap((subnet): NetworkCommand[] => {
    const isV6 = subnet.includes(':');
    const via = ranges.find((range) => range.subnet === subnet)?.via ?? address;
    const canBeGateway = isIP(via) === (isV6 ? 6 : 4) && !isLoopback(via);
    const route = `ip ${isV6 ? '-6 ' : ''}route add ${subnet} via ${canBeGateway ? via : 'HOST_ADDRESS'}`;
    const rules = chains.map((chain) => `${isV6 ? 'ip6tables' : 'iptables'} -I ${chain} -d ${subnet} -j ACCEPT`);
    return [{ on: 'router', command: route }, ...rules.map((command) => ({ on: 'host', command }) as const)];
  });
}

function routesText(routes: NetworkCommand[]): string {
  const places = { router: '# on their router', host: '# on the host: Docker drops forwarded packets' };
  const rows = routes.map(({ on, command }) => [command, places[on]]);
  return `Clients on other machines need these, also after a reboot:\n\n${table(rows, '  ')}`;
}
