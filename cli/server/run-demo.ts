import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { detectProcesses } from '../../agent/drivers/process/index.ts';
import { describeBatch, paperCycle, traceBatches } from '../../evaluation/experiment/load.ts';
import type { Destination } from '../../evaluation/experiment/visit.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { checkPortIsFree } from '../../lib/support/listen.ts';
import { Sandbox } from '../../nodes/common/sandbox.ts';
import { type JsonFlag, printable, report, table } from '../support/output.ts';
import { MODELS } from '../support/predictor-options.ts';
import { readTraceFor, type TraceFlags } from '../support/trace-options.ts';
import { type Orchestrator, startOrchestrator } from './orchestrator.ts';

export interface DemoFlags extends TraceFlags, JsonFlag {
  dataDir?: string;
  port: number;
  dnsPort: number;
  webPort: number;
  /** False if `webPort` is the default, which gives way to the port of a stored service. */
  hasWebPort: boolean;
  interval: string;
  predictor: string;
  load: string;
  traceInterval?: string;
  fromRow?: number;
  scale?: number;
  batches?: number;
}

/** The clients of each interval, or undefined for no load. */
type Batches = Iterable<number> | undefined;

// No instance gets this address, so the port is taken there only if a program listens on all addresses.
const SPARE_LOOPBACK = '127.0.0.250';

export async function runDemo(flags: DemoFlags, stop: Promise<void>): Promise<void> {
  if (!MODELS.some((model) => model === flags.predictor)) {
    throw new EdgetideError('invalid', `There is no predictor "${flags.predictor}".`, 'Use auto, ema or sarima.');
  }
  const batches = await batchesOf(flags);
  detectProcesses();
  const who = 'The demo’s web service';
  await checkPortIsFree({ who, address: SPARE_LOOPBACK, port: flags.webPort, setting: '--web-port' });

  const dataDir = flags.dataDir ?? join(tmpdir(), `edgetide-demo-${randomUUID()}`);
  let orchestrator: Orchestrator | undefined;
  let sandbox: Sandbox | undefined;
  try {
    orchestrator = await startOrchestrator({
      dataDir,
      loop: flags.predictor === 'auto' ? 'loop' : `paper-${flags.predictor}`,
      beside: ['shadow-predictors'],
      flowFile: `demo-${flags.predictor}.json`,
      settings: {
        uiHost: '127.0.0.1',
        uiPort: flags.port,
        logging: { demo: { level: 'warn', handler: () => printTrouble } },
      },
      defaults: {
        interval: flags.interval,
        dns: { zone: 'edge.test', address: '127.0.0.1', port: flags.dnsPort, ttl: 0 },
      },
    });
    // A directory with flows.json is a real fleet's, and its `web` must not get the demo's load.
    const isDemos = flags.dataDir !== undefined && !existsSync(join(dataDir, 'flows.json'));
    const keeping = flags.dataDir ? { takesAny: isDemos, keepsPort: !flags.hasWebPort } : undefined;
    sandbox = new Sandbox(orchestrator.fleet, 'web', flags.webPort, keeping);
    await Promise.race([stop, play(sandbox, orchestrator, batches, flags).then(() => stop)]);
  } finally {
    await sandbox?.close();
    await orchestrator?.close();
    if (!flags.dataDir) removeAllButResults(dataDir, flags);
  }
}

/** Removes the demo's own folder. Experiments' results stay where the flow said that they are. */
function removeAllButResults(dataDir: string, flags: DemoFlags): void {
  const results = join(dataDir, 'experiments');
  const hasResults = existsSync(results) && readdirSync(results).length > 0;
  const all = hasResults ? readdirSync(dataDir).map((name) => join(dataDir, name)) : [dataDir];
  for (const path of all) if (path !== results) rmSync(path, { recursive: true, force: true });
  if (!hasResults) return;
  const text = `The experiments’ results are kept in ${results}. That folder is temporary, so move what you need.`;
  report(flags, { type: 'kept', results }, text);
}

// Node-RED gives these warnings at every first start, and none of them matters to the demo.
const ROUTINE_WARNINGS = /^Projects disabled|^Encrypted credentials not found|system-generated key/;

function printTrouble({ type, msg }: { type?: string; msg: unknown }): void {
  if (type || !ROUTINE_WARNINGS.test(messageOf(msg)))
    console.error(printable(`${type ?? 'Node-RED'}: ${messageOf(msg)}`));
}

async function batchesOf(flags: DemoFlags): Promise<Batches> {
  const { load, fromRow, scale, batches = Infinity } = flags;
  if (load !== 'cycle' && load !== 'none') {
    const trace = await readTraceFor(load, { ...flags, interval: flags.traceInterval });
    return traceBatches(trace, fromRow ?? 1, batches, scale ?? 1);
  }
  if (fromRow !== undefined || scale !== undefined) {
    throw new EdgetideError('invalid', '--from-row and --scale apply only to a trace.', 'Name one with --load FILE.');
  }
  return load === 'cycle' ? paperCycle(batches) : undefined;
}

async function play(sandbox: Sandbox, orchestrator: Orchestrator, batches: Batches, flags: DemoFlags): Promise<void> {
  const destination = await sandbox.start();
  const { editorUrl, dashboardUrl } = orchestrator;
  const started = { type: 'started', editorUrl, dashboardUrl, ...destination };
  report(flags, started, greeting(orchestrator, destination, flags));
  if (!batches) return;
  await sandbox.play(batches, destination, (batch) => {
    report(flags, { type: 'batch', ...batch }, `batch ${String(batch.batch).padStart(3)}: ${describeBatch(batch)}`);
  });
  if (!sandbox.closed) report(flags, { type: 'played' }, 'The load has ended. The demo keeps running until Ctrl-C.');
}

function greeting({ editorUrl, dashboardUrl }: Orchestrator, destination: Destination, flags: DemoFlags): string {
  const { nameServer, name } = destination;
  const links = [
    ['Dashboard', dashboardUrl],
    ['Flow editor', editorUrl],
    ['Look it up', `dig @${nameServer.address} -p ${nameServer.port} ${name}`],
  ];
  const training = flags.predictor === 'sarima' ? ' SARIMA is exact from batch 11.' : '';
  const cycle =
    flags.load === 'cycle' ? `\nClients come in batches: 100 seven times, then 20 three times.${training}\n` : '';
  return `The Edgetide demo is running. Ctrl-C stops it.\n\n${table(links, '  ')}\n${cycle}`;
}
