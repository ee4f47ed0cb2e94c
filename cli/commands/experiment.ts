import { join } from 'node:path';
import { Command, Option } from 'commander';
import { conditionText, timeLeftText } from '../../evaluation/experiment/results/quantities.ts';
import type { Progress } from '../../evaluation/experiment/run/experiment.ts';
import { IMAGE_SAMPLES, type ImageSample, sampleImage } from '../../evaluation/experiment/samples/builds.ts';
import { CONTENT_SIZES } from '../../evaluation/experiment/samples/content.ts';
import type { PushedSample } from '../../evaluation/experiment/samples/images.ts';
import type { Choices } from '../../evaluation/experiment/scenario/file.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { formatSize, plural } from '../../lib/model/units.ts';
import { parseReference } from '../../repository/reference.ts';
import { accessTo, type RegistryFlags, withRegistryOptions } from '../support/logins.ts';
import {
  type ClientOptions,
  clientCommand,
  clientOf,
  commandGroup,
  rangeOption,
  wholeOption,
} from '../support/options.ts';
import { printable, report, shortDigest } from '../support/output.ts';
import { stopRequested } from '../support/process.ts';

export function experimentCommand(): Command {
  return commandGroup('experiment', 'measure a fleet, as the papers do', [
    runCommand(),
    withRegistryOptions(imagesCommand()),
  ]);
}

interface RunOptions extends ClientOptions, Choices {
  out?: string;
  shaping: boolean;
}

function runCommand(): Command {
  return clientCommand('run', 'run a scenario on the fleet, from this machine, and write its figures')
    .argument('<scenario>', 'deployment, operation, elasticity, density, saturation, hybrid, or a YAML file')
    .option(
      '--out <dir>',
      'the folder for samples.csv, summary.json and report.html (default: a new folder under results/)',
    )
    .option('--quick', 'a small version, which ends within two minutes')
    .option('--registry <registry>', 'where `experiment images` put the samples; without it, processes run')
    .option('--hosts <names...>', 'use only these hosts; put it after the scenario')
    .option('--repetitions <count>', 'how many measured rounds to run (default: the scenario’s)', wholeOption(1, 1000))
    .option('--seed <number>', 'the seed of the order of runs (default: a new one)', wholeOption(0, 2 ** 32 - 1))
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
  const warmUp = repetition ? '' : ', warm-up';
  return [`${count}  ${conditionText(condition)}${warmUp}  (about ${timeLeftText(secondsLeft)})`];
}

async function run(source: string, flags: RunOptions): Promise<void> {
  const { loadScenario } = await import('../../evaluation/experiment/scenario/file.ts');
  const { folderName, runAndSave } = await import('../../evaluation/experiment/run/experiment.ts');
  const { summaryText } = await import('../../evaluation/experiment/results/text.ts');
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
  const runOptions = { shaping, signal: stop.signal, onProgress };
  const { result, summary, files } = await runAndSave(clientOf(flags), scenario, dir, runOptions);
  report(flags, { ...summary, files }, `\n${summaryText(summary, result.figures)}\n\n${files.join('\n')}`);

  const failed = result.runs.filter(({ error }) => error).length;
  const remedy = `What was measured is in ${dir}.`;
  if (result.interrupted) throw new EdgetideError('unavailable', 'The experiment was interrupted.', remedy);
  if (failed > 0)
    throw new EdgetideError('unavailable', `${failed} of ${plural(result.planned, 'run')} failed.`, remedy);
}

interface ImagesOptions extends RegistryFlags {
  sample: ImageSample[];
  size: number[];
}

/** The content sizes, in MB, that Valsamas et al. measure. */
const PAPER_SIZES = [1, 5, 10, 20];

function imagesCommand(): Command {
  const parseSize = rangeOption(CONTENT_SIZES.least, CONTENT_SIZES.most);
  const addSize = (text: string, sizes: number[]): number[] =>
    (sizes === PAPER_SIZES ? [] : sizes).concat(parseSize(text));
  return new Command('images')
    .description('build the sample images from this machine’s nginx and Flask, and push them')
    .argument('<registry>', 'such as registry.example:5000, or registry.example:5000/lab')
    .addOption(new Option('--sample <name...>', 'the samples to build').choices(IMAGE_SAMPLES).default(IMAGE_SAMPLES))
    .option('--size <MB...>', 'the content’s sizes; each makes an image', addSize, PAPER_SIZES)

    .action(pushImages);
}

async function pushImages(registry: string, options: ImagesOptions): Promise<void> {
  const { sample: samples, size: sizes, json } = options;
  const access = accessTo(parseReference(sampleImage('nginx', 1, registry)).registry, options);
  const onPushed = ({ image, bytes, reference }: PushedSample): void => {
    if (!json) console.log(`${shortDigest(reference)}  ${formatSize(bytes).padStart(7)}  ${image}`);
  };
  const { pushSampleImages } = await import('../../evaluation/experiment/samples/images.ts');
  const images = await pushSampleImages({ registry, access, samples, sizes, onPushed });
  if (json) console.log(JSON.stringify({ images }));
}
