import { resolve } from 'node:path';
import { Command, Option } from 'commander';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { SAMPLE_PORT } from '../../evaluation/experiment/samples/builds.ts';
import type { GivenAcme } from '../../fleet/dns/index.ts';
import { DEFAULT_PORT } from '../../lib/model/api-wire.ts';
import { DEFAULT_INTERVAL, DEFAULT_RETENTION_DAYS } from '../../lib/model/interval.ts';
import { leadershipText } from '../../lib/model/status-text.ts';
import type { LogFlags } from '../log/options.ts';
import { withLogOptions } from '../log/options.ts';
import type { DemoFlags } from '../server/run-demo.ts';
import type { EtcdFlags } from '../support/etcd-options.ts';
import { withFailoverOptions } from '../support/etcd-options.ts';
import { DATA_DIR_DEFAULT, orchestratorDataDir } from '../support/local-orchestrator.ts';
import { portOption, rangeOption, wholeOption } from '../support/options.ts';
import type { JsonFlag } from '../support/output.ts';
import { report, table } from '../support/output.ts';
import { stopRequested } from '../support/process.ts';
import { addTraceOptions } from '../support/trace-options.ts';

interface StartFlags extends LogFlags, EtcdFlags, JsonFlag {
  dataDir: string;
  address?: string;
  port?: number;
  tls?: boolean;
  zone?: string;
  dnsAddress?: string;
  dnsPort?: number;
  ttl?: string;
  interval?: string;
  retentionDays?: string;
  safe?: boolean;
  acmeAgree?: boolean;
  acmeDirectory?: string;
  acmeEmail?: string;
  acmeCa?: string;
  acmeEabId?: string;
}

export function startCommand(): Command {
  const command = new Command('start')
    .description('run the orchestrator: Node-RED, the name server and the API')
    .addOption(
      new Option('--data-dir <dir>', 'where the store, flows and settings.js are kept').default(
        orchestratorDataDir(),
        DATA_DIR_DEFAULT,
      ),
    )
    .option('--address <ip>', 'where the editor and API listen; any but loopback needs a login (default: 127.0.0.1)')
    .option('--port <port>', `the port of the editor and API (default: ${DEFAULT_PORT})`, portOption)
    .option('--tls', 'serve HTTPS, with the data directory’s certificate.pem; one is made if there is none')
    .option('--zone <name>', `the DNS zone (default: ${DNS_DEFAULTS.zone})`)
    .option('--dns-address <ip>', `where the name server listens (default: ${DNS_DEFAULTS.address})`)
    .option('--dns-port <port>', `the name server’s port (default: ${DNS_DEFAULTS.port})`, portOption)
    .option('--ttl <seconds>', `the TTL of DNS answers (default: ${DNS_DEFAULTS.ttl})`)
    .option('--interval <seconds>', `how often demand is counted (default: ${DEFAULT_INTERVAL})`)
    .option(
      '--retention-days <days>',
      `how long history is kept from now on (default: as last given, or ${DEFAULT_RETENTION_DAYS})`,
    )
    .option('--safe', 'open the editor without running the flows, to mend one that crashes')
    .option('--json', 'print the links as JSON')
    .option('--acme-agree', 'agree to the certificate authority’s terms, which `tls: auto` needs')
    .option('--acme-directory <url>', 'the authority: letsencrypt, staging or a URL (default: letsencrypt)')
    .option('--acme-email <address>', 'where the authority may write to you')
    .option('--acme-ca <file>', 'the root certificate that a private authority’s API is trusted by')
    .option('--acme-eab-id <id>', 'the ID of an external account binding, whose key is in EDGETIDE_ACME_EAB_KEY');
  return withLogOptions(withFailoverOptions(command)).action(runStart);
}

async function runStart(flags: StartFlags): Promise<void> {
  const stop = stopRequested();
  const { startOrchestrator } = await import('../server/orchestrator.ts');
  const { captureConsole, openLog } = await import('../log/log.ts');
  const log = openLog(flags);
  const { zone, dnsAddress: address, dnsPort: port, ttl, interval } = flags;
  const orchestrator = await startOrchestrator({
    dataDir: flags.dataDir,
    tls: flags.tls,
    etcd: flags,
    logging: { log, level: flags.logLevel },
    loop: 'loop',
    flowFile: 'flows.json',
    settings: { uiHost: flags.address, uiPort: flags.port, safeMode: flags.safe },
    defaults: { interval, acme: acmeOf(flags), retentionDays: flags.retentionDays, dns: { zone, address, port, ttl } },
  });
  const { editorUrl, dashboardUrl, certificateFile, fleet } = orchestrator;
  const { status } = fleet.leadership;
  const links = [
    ['Dashboard', dashboardUrl],
    ['Flow editor', editorUrl],
    ['Data', fleet.dataDir],
    ...(certificateFile ? [['Certificate', certificateFile]] : []),
    ...(status ? [['Failover', status.problem ?? leadershipText(status)]] : []),
  ];
  const text = `\nEdgetide is running. Ctrl-C stops it, and leaves the instances running.\n\n${table(links, '  ')}\n`;
  // The console is captured only now, so that a refusal to start stays one plain message.
  captureConsole(log);
  log({ level: 'info', event: 'started', url: editorUrl, msg: `The orchestrator is listening at ${editorUrl}.` });
  report(flags, { editorUrl, dashboardUrl, certificateFile }, text);
  await stop;
  await orchestrator.close();
  log({ level: 'info', event: 'stopped', msg: 'The orchestrator has stopped.' });
}

export function demoCommand(): Command {
  const count = wholeOption(1, 1e9);
  const command: Command = new Command('demo')
    .description('run the whole system on loopback, with sample load; needs neither root nor Docker')
    .option('--data-dir <dir>', 'keep the flow, services and history here (default: a folder that is removed on exit)')
    .option('--port <port>', 'the port of the editor, dashboard and API', portOption, DEFAULT_PORT)
    .option('--dns-port <port>', 'the name server’s port', portOption, DNS_DEFAULTS.port)
    .option('--web-port <port>', 'the sample service’s port', wholeOption(1, 65_535), SAMPLE_PORT)
    .option('--interval <seconds>', 'how often demand is counted', '3')
    .option('--predictor <name>', 'auto, ema or sarima', 'sarima')
    .option('--load <load>', 'cycle, none, or a trace file to play one row per interval', 'cycle')
    .option('--from-row <row>', 'the first row of the trace to play, from 1', count)
    .option('--scale <factor>', 'multiply the trace’s rows by this', rangeOption(1e-9, 1e4))
    .option('--batches <count>', 'end the load after this many intervals', count)
    .option('--json', 'print JSON lines')
    .action(async (flags: DemoFlags) => {
      const stop = stopRequested();
      const hasWebPort = command.getOptionValueSource('webPort') !== 'default';
      await (await import('../server/run-demo.ts')).runDemo({ ...flags, hasWebPort }, stop);
    });
  return addTraceOptions(command, '--trace-interval');
}

/** The binding's key comes from the environment, since any user of the machine can read a command line. */
function acmeOf(flags: StartFlags): GivenAcme {
  return {
    agree: flags.acmeAgree,
    directory: flags.acmeDirectory,
    email: flags.acmeEmail,
    caFile: flags.acmeCa && resolve(flags.acmeCa),
    eabId: flags.acmeEabId,
    eabKey: process.env.EDGETIDE_ACME_EAB_KEY || undefined,
  };
}
