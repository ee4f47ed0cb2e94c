import { mkdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { Command, Option } from 'commander';
import { DNS_DEFAULTS, parseDnsSettings } from '../../dns-lb/settings.ts';
import { nameFromHostname } from '../../lib/model/host.ts';
import { addressSchema, domainSchema } from '../../lib/model/name-servers.ts';
import { validate } from '../../lib/model/validate.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';
import { defaultDataDir } from '../../lib/support/paths.ts';
import { unusable } from '../../lib/support/private-text.ts';
import { type LogFlags, withLogOptions } from '../log/options.ts';
import type { ExtraSettings } from '../server/extra-name-server.ts';
import { checkNameFlag, clientOf, collect, DEFAULT_URL, portOption } from '../support/options.ts';
import { type JsonFlag, report } from '../support/output.ts';
import { stopRequested } from '../support/process.ts';

interface DnsFlags extends LogFlags, JsonFlag, Omit<ExtraSettings, 'address' | 'port'> {
  url?: string[];
  dnsAddress: string;
  dnsPort: number;
}

export function dnsCommand(): Command {
  const command = new Command('dns')
    .description('run an extra name server, which follows the orchestrator and outlives it')
    .option(
      '--url <url>',
      `an orchestrator, once for each; the token goes in EDGETIDE_TOKEN (default: ${DEFAULT_URL})`,
      collect,
    )
    .addOption(
      new Option('--name <name>', 'this name server’s name').default(
        nameFromHostname(hostname()),
        'the machine’s name',
      ),
    )
    .addOption(
      new Option('--data-dir <dir>', 'where its last table is kept').default(
        defaultDataDir('dns'),
        '~/.local/share/edgetide/dns',
      ),
    )
    .option('--dns-address <ip>', 'where to listen', DNS_DEFAULTS.address)
    .option('--dns-port <port>', 'the port to listen on, by UDP and TCP', portOption, DNS_DEFAULTS.port)
    .option('--public-address <ip>', 'where resolvers reach it (default: where it listens)')
    .option('--hostname <name>', 'its name in the zone’s NS records (default: NAME.ns.ZONE)')
    .option('--zone <zone>', 'the zone to serve (default: the orchestrator’s first)')
    .option('--json', 'print JSON');
  command
    .command('forget')
    .description('forget a name server that has stopped or gone silent; takes --url and --json')
    .argument('<name>', 'the name server’s name')
    .action(async (name: string) => {
      const flags = command.opts<DnsFlags>();
      const forgotten = await clientOf({ url: flags.url?.[0] ?? DEFAULT_URL }).forgetNameServer(name);
      report(flags, forgotten, `Forgot the name server ${name}. Take it out of the parent zone’s delegation too.`);
    });
  return withLogOptions(command).action(runDns);
}

function settingsOf(flags: DnsFlags): ExtraSettings {
  const subject = (flag: string): { name: string; remedy: string } => ({ name: flag, remedy: 'Correct it.' });
  const domain = (flag: string, value: string | undefined): string | undefined =>
    validate(domainSchema.optional(), value?.toLowerCase().replace(/\.$/, ''), subject(flag));
  const { address, port } = parseDnsSettings({ address: flags.dnsAddress, port: flags.dnsPort });
  return {
    name: checkNameFlag(flags.name, 'The name server'),
    dataDir: resolve(flags.dataDir),
    address,
    port,
    publicAddress: validate(addressSchema.optional(), flags.publicAddress, subject('--public-address')),
    hostname: domain('--hostname', flags.hostname),
    zone: domain('--zone', flags.zone),
  };
}

async function runDns(flags: DnsFlags): Promise<void> {
  const stop = stopRequested();
  const settings = settingsOf(flags);
  const { name, dataDir, address } = settings;
  const clients = [...new Set(flags.url ?? [DEFAULT_URL])].map((url) => clientOf({ url }));
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw unusable(dataDir, error);
  }
  const { ExtraNameServer } = await import('../server/extra-name-server.ts');
  const { captureConsole, openLog } = await import('../log/log.ts');
  const log = openLog(flags);
  const server = new ExtraNameServer(settings, log);
  try {
    const listener = await Promise.race([server.start(clients), stop]);
    if (!listener) return;
    captureConsole(log);
    const { zone, port, hostname } = listener;
    const msg = `Name server ${name} answers for ${zone} at ${hostAndPort(address, port)}.`;
    log({ level: 'info', event: 'started', zone, address, port, msg });
    const listing = hostname
      ? `The zone’s NS records list it as ${hostname}.`
      : 'The zone’s NS records leave it out, as its address is not known. Give --public-address.';
    report(flags, { name, zone, address, port, hostname }, msg, listing);
    await stop;
    log({ level: 'info', event: 'stopped', msg: `Name server ${name} is stopping.` });
  } finally {
    await server.close();
  }
}
