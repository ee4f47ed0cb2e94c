import { join } from 'node:path';
import type { Command } from 'commander';
import { conditionText, timeLeftText } from '../evaluation/experiment/results/quantities.ts';
import type { Progress } from '../evaluation/experiment/run/experiment.ts';
import type { Choices } from '../evaluation/experiment/scenario/file.ts';
import { EdgetideError } from '../lib/model/errors.ts';
import { wholeNumber } from '../lib/model/fields.ts';
import { plural } from '../lib/model/units.ts';
import { type ClientOptions, clientCommand, clientOf, numberOption } from './support/options.ts';
import { printable, report } from './support/output.ts';
import { stopRequested } from './support/stop-signal.ts';

interface Flags extends ClientOptions, Choices {
  out?: string;
  shaping: boolean;
}

export function experimentRunCommand(): Command {
  return clientCommand('run', 'run a scenario on the fleet, from this machine, and write its figures')
    .argument('<scenario>', 'deployment, operation, elasticity, density, saturation, hybrid, or a YAML file')
    .option('--out <dir>', 'for samples.csv, summary.json and report.html (default: a new folder under results/)')
    .option('--quick', 'a small version, which ends within two minutes')
    .option('--registry <registry>', 'where `experiment images` put the samples; without it, processes run')
    .option('--hosts <names...>', 'use only these; put it after the scenario')
    .option('--repetitions <count>', 'in place of the scenario’s', numberOption(wholeNumber(1, 1000)))
    .option('--seed <number>', 'of the order of runs (default: a new one)', numberOption(wholeNumber(0, 2 ** 32 - 1)))
    .option('--no-shaping', 'leave the links as they are, whatever the scenario says')
    .action(run);
}

function linesOf(progress: Progress): string[] {
  if (progress.type === 'planned')
    return [`${plural(progress.runs, 'run')}, seed ${progress.seed}.`, ...progress.notes];
  if (progress.type === 'waiting') return [`${progress.reason} Waiting for up to ${progress.seconds} s.`];
  if (progress.type === 'ran') return [progress.error ?? [], progress.warnings].flat().map((text) => `    ${text}`);
  const { number, runs, repetition, condition, secondsLeft } = progress;
  const count = `${String(number).padStart(String(runs).length)}/${runs}`;
  return [
    `${count}  ${conditionText(condition)}${repetition ? '' : ', warm-up'}  (about ${timeLeftText(secondsLeft)})`,
  ];
}

async function run(source: string, flags: Flags): Promise<void> {
  const [{ loadScenario }, { folderName, runAndSave }, { summaryText }] = await Promise.all([
    import('../evaluation/experiment/scenario/file.ts'),
    import('../evaluation/experiment/run/saved.ts'),
    import('../evaluation/experiment/results/text.ts'),
  ]);
  const { quick, registry, hosts, repetitions, seed, shaping } = flags;
  const scenario = await loadScenario(source, { quick, registry, hosts, repetitions, seed });
  const dir = flags.out ?? join('results', folderName(scenario.name, Date.now()));
  const stop = new AbortController();
  void stopRequested().then(() => {
    console.error('Stopping: removing its instances, and keeping what was measured.');
    stop.abort();
  });
  function onProgress(progress: Progress): void {
    const lines = flags.json ? [JSON.stringify(progress)] : linesOf(progress).map(printable);
    for (const line of lines) console.error(line);
  }
  const { result, summary, files } = await runAndSave(clientOf(flags), scenario, dir, {
    shaping,
    signal: stop.signal,
    onProgress,
  });
  report(flags, { ...summary, files }, `\n${summaryText(summary, result.figures)}\n\n${files.join('\n')}`);

  const failed = result.runs.filter(({ error }) => error).length;
  const remedy = `What was measured is in ${dir}.`;
  if (result.interrupted) throw new EdgetideError('unavailable', 'The experiment was interrupted.', remedy);
  if (failed > 0)
    throw new EdgetideError('unavailable', `${failed} of ${plural(result.planned, 'run')} failed.`, remedy);
}
