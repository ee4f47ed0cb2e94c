import { readFile } from 'node:fs/promises';
import { text } from 'node:stream/consumers';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { nameSchema } from '../../lib/model/fields.ts';
import { changeLabels, type Labels } from '../../lib/model/host-labels.ts';
import { validate } from '../../lib/model/validate.ts';
import { withoutBrackets } from '../../lib/support/addresses.ts';
import type { AddedHost, HostRequest } from '../provision/add-host.ts';
import type { Flags } from '../provision/settings.ts';
import { type ClientOptions, clientCommand, clientOf } from '../support/options.ts';
import { report } from '../support/output.ts';
import { doctorFlags, takeAgentFlags } from './agent-flags.ts';
import { labelArgument } from './label.ts';
import { routesFor, routesText } from './routes.ts';
import { terminalOperator } from './terminal.ts';

interface AddOptions extends ClientOptions, Omit<HostRequest, 'target' | 'flags' | 'doctorFlags' | 'sudoPassword'> {
  name?: string;
  label?: Labels;
  tokenFile?: string;
  fingerprint?: string;
  sudoPasswordStdin?: boolean;
}

const FOR_BOTH_FORMS = ['--url', '--json', '--force', '--label', '--site', '--name'];
const FOR_A_URL = ['--token-file', '--fingerprint'];

export function addCommand(): Command {
  const mirror = new Option('--node-mirror <url>', 'where to get Node.js for a host that has none fit');
  const command = clientCommand('add', 'install or upgrade a host’s agent over SSH, and add it to the fleet')
    .argument('<host>', '[user@]host[:port]; or the URL that a running agent prints')
    .option('--force', 'take it from another orchestrator; another fleet’s instances there may then be removed')
    .option('--label <key=value>', 'a label that services can ask for; repeat it for more', labelToAdd)
    .option('--site <name>', 'the site that it is in (default: the one it had, or default)')
    .optionsGroup('Over SSH:')
    .option('-i, --identity <file>', 'a private key to try before the SSH agent and the default keys')
    .option('-J, --jump <hosts>', 'jump hosts, as [user@]host[:port] with commas')
    .option('--host-key <fingerprint>', 'trust a new host if it has this key; repeat it for jump hosts', hostKeys)
    .option('--accept-new', 'trust any host that is not yet in known_hosts')
    .option('--sudo-password-stdin', 'read sudo’s password from standard input')
    .option('-y, --yes', 'install HAProxy, if it is needed, without asking')
    .option('--direct', 'have the orchestrator reach the agent by HTTPS, not through a tunnel')
    .option('--no-direct', 'go back to a tunnel')
    .addOption(mirror.env('EDGETIDE_NODE_MIRROR').default('https://nodejs.org/dist'))
    .option('--node-sha256 <hex>', 'of that archive (default: from the mirror’s SHASUMS256.txt)', checksum)
    .optionsGroup('With a URL:')
    .option('--token-file <file>', 'the agent’s token, or a copy of it')
    .option('--fingerprint <hex>', 'of the agent’s certificate, for an https URL');
  const flags = takeAgentFlags(command, {
    '--name': 'the name in the fleet (default: the machine’s own)',
    '--network': 'forwarded or routed (default: forwarded, or routed with --subnet)',
    '--advertise':
      'the address that clients reach a forwarded host at (default: the one that SSH reached, if not loopback)',
    '--address': 'where it listens, with --direct (default: everywhere)',
  });
  return command.action(async (target: string, options: AddOptions) => {
    const isUrl = /^https?:\/\//.test(target);
    refuseOtherFormsFlags(command, isUrl);
    const { host, address } = await (isUrl ? addByUrl(target, options) : addBySsh(target, options, flags));
    const routes = routesFor(host.info, address ?? '');
    const runtimes = host.info?.runtimes.map(({ name }) => name).join(' and ');
    const forwarded = host.info?.advertise ? ` Clients reach it at ${host.info.advertise}.` : '';
    const joined = `${host.name} has joined, with ${runtimes}.${forwarded}`;
    report(options, { ...host, routes }, routes.length > 0 ? `${joined} ${routesText(routes)}` : joined);
  });
}

async function addBySsh(target: string, options: AddOptions, flags: Flags): Promise<AddedHost> {
  validate(nameSchema.optional(), options.name, { name: 'The host’s name', remedy: 'Choose another with --name.' });
  const { addHostOverSsh } = await import('../provision/add-host.ts');
  const isPiped = options.sudoPasswordStdin && !process.stdin.isTTY;
  const sudoPassword = isPiped ? (await text(process.stdin)).replace(/\r?\n$/, '') : undefined;
  const request = { ...options, labels: options.label, target, flags, doctorFlags: doctorFlags(), sudoPassword };
  return addHostOverSsh(request, clientOf(options), terminalOperator(options));
}

async function addByUrl(url: string, options: AddOptions): Promise<AddedHost> {
  const { name, site, fingerprint, tokenFile, label: labels } = options;
  const remedy = 'Copy the file `token` from the agent’s data directory, and name the copy with --token-file.';
  if (tokenFile === undefined) throw new EdgetideError('invalid', 'An agent’s URL needs its token.', remedy);
  const token = await readFile(tokenFile, 'utf8').catch((error: unknown) => {
    throw new EdgetideError('invalid', `Cannot read the token: ${messageOf(error)}.`, remedy);
  });
  const host = await clientOf(options).addHost(
    { name, site, url, fingerprint, labels, token: token.trim() },
    options.force,
  );
  return { host, address: withoutBrackets(new URL(url).hostname) };
}

function refuseOtherFormsFlags(command: Command, isUrl: boolean): void {
  const stray = command.options.find((option) => {
    const isGiven = command.getOptionValueSource(option.attributeName()) === 'cli';
    return (
      isGiven && !FOR_BOTH_FORMS.includes(String(option.long)) && FOR_A_URL.includes(String(option.long)) !== isUrl
    );
  });
  if (!stray) return;
  const problem = `${stray.long} is only for ${isUrl ? 'a host that is added over SSH' : 'an agent’s URL'}.`;
  const remedy = isUrl ? 'Leave it out, or give [user@]host.' : 'Leave it out, or give the URL with its https://.';
  throw new EdgetideError('invalid', problem, remedy);
}

function labelToAdd(text: string, earlier?: Labels): Labels | undefined {
  if (!text.includes('=')) throw new InvalidArgumentError('It must be KEY=VALUE, such as disk=ssd.');
  return changeLabels(undefined, labelArgument(text, earlier));
}

function hostKeys(text: string, earlier: string[] = []): string[] {
  if (/^SHA256:[A-Za-z0-9+/]{43}$/.test(text)) return [...earlier, text];
  throw new InvalidArgumentError('It must be SHA256: and 43 characters, as `ssh-keygen -l` prints it.');
}

function checksum(text: string): string {
  if (/^[0-9a-f]{64}$/i.test(text)) return text.toLowerCase();
  throw new InvalidArgumentError('It must be 64 hexadecimal digits.');
}
