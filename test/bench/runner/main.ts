import { availableParallelism, cpus } from 'node:os';
import { Argument, Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../../../lib/model/errors.ts';
import type { BenchOptions } from '../comparison.ts';
import { takeVersions } from '../support/versions.ts';
import { BENCHMARKS } from './list.ts';
import { judge, type Verdict } from './verdict.ts';
import { verdictText } from './verdict-text.ts';

interface Outcome {
  name: string;
  seconds: number;
  /** Of the programs that took part, by name. */
  versions: Record<string, string>;
  verdicts: Verdict[];
  failure?: string;
}

function parseRounds(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number from 1.');
  return Number(text);
}

function parseSizes(text: string): number[] {
  const sizes = /^[1-9]\d*(,[1-9]\d*)*$/.test(text) ? text.split(',').map(Number) : [];
  if (sizes.length > 0 && sizes.every((size, i) => size > (sizes[i - 1] ?? 0))) return sizes;
  throw new InvalidArgumentError('Give rising whole numbers, such as 1000,2000,4000.');
}

async function runOne(name: string, load: (typeof BENCHMARKS)[string], options: BenchOptions): Promise<Outcome> {
  const began = performance.now();
  const seconds = (): number => Math.round((performance.now() - began) / 1000);
  try {
    const comparisons = await (await load()).run(options);
    return { name, seconds: seconds(), versions: takeVersions(), verdicts: comparisons.map(judge) };
  } catch (error) {
    return { name, seconds: seconds(), versions: takeVersions(), verdicts: [], failure: messageOf(error) };
  }
}

function outcomeText({ name, seconds, versions, verdicts }: Outcome): string {
  const programs = Object.entries(versions).map((entry) => entry.join(' '));
  const ran = programs.length > 0 ? `, and ran ${programs.join(', ')}` : '';
  return [...verdicts.map(verdictText), `${name} took ${seconds} s${ran}.\n`].join('\n\n');
}

const command = new Command('npm run bench --')
  .description('Runs Edgetide and its peers in alternation. Fails if one cannot run, or a target is missed.')
  .addArgument(new Argument('[name...]', 'the benchmarks to run; all by default').choices(Object.keys(BENCHMARKS)))
  .option('--rounds <n>', 'samples of each contender', parseRounds)
  .option('--sizes <list>', 'the sizes that a limit-* benchmark grows through', parseSizes)
  .option('--json', 'print one JSON document, with every sample')
  .parse();
const { json, rounds, sizes } = command.opts<BenchOptions & { json?: boolean }>();

const machine = { cpu: cpus()[0]?.model, cores: availableParallelism(), node: process.version };
if (!json) console.log(`${machine.cores} cores of ${machine.cpu}, Node.js ${machine.node}\n`);
const benchmarks: Outcome[] = [];
for (const [name, load] of Object.entries(BENCHMARKS)) {
  if (command.args.length > 0 && !command.args.includes(name)) continue;
  console.error(`Running ${name}...`);
  const outcome = await runOne(name, load, { rounds, sizes });
  benchmarks.push(outcome);
  if (outcome.failure !== undefined) console.error(`${name} FAILED: ${outcome.failure}\n`);
  else if (!json) console.log(outcomeText(outcome));
}
if (json) console.log(JSON.stringify({ machine, benchmarks }));

const checks = benchmarks.flatMap(({ verdicts }) => verdicts).flatMap((verdict) => verdict.checks);
if (benchmarks.some(({ failure }) => failure !== undefined) || checks.some(({ met }) => !met)) process.exitCode = 1;
