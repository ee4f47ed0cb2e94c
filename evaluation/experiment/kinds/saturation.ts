import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { z } from 'zod';
import { codeOf } from '../../../lib/model/errors.ts';
import { quote } from '../../../lib/model/validate.ts';
import { expand } from '../../../lib/support/expand.ts';
import { parseOrNothing } from '../../../lib/support/parse-json.ts';
import type { ClientRecord } from '../generator/bottleneck.ts';
import { rateArrivals } from '../load.ts';
import type { Measurement, Values } from '../results/result.ts';
import { labelsOf, onOneHost, type Variant } from '../run/variants.ts';
import type { ScenarioOf } from '../scenario/schema.ts';
import { type Case, type Design, deliveryOf, firstRequests, meanOf, type RunContext } from './kind.ts';

type Saturation = ScenarioOf<'saturation'>;

const KEPT_CHARACTERS = 16_384;

const reportSchema = z.object({ delivered: z.number().nonnegative(), latency: z.number().nonnegative().optional() });
type LoadReport = z.output<typeof reportSchema>;

function reportIn(output: string): LoadReport {
  const last = output.trim().split('\n').at(-1) ?? '';
  const { data } = reportSchema.safeParse(parseOrNothing(last));
  if (data) return data;
  throw new Error(`The load command must end with a line such as {"delivered": 95, "latency": 2}, not ${quote(last)}.`);
}

/** Runs one step of a load command, with no shell. It and all that it starts end with `signal`, or at the limit. */
export async function runLoadCommand(
  command: string[],
  variables: Record<string, string>,
  limitSeconds: number,
  signal: AbortSignal,
): Promise<LoadReport> {
  const [program = '', ...words] = command.map((word) => expand(word, variables));
  const env = { ...process.env, ...variables };
  const child = spawn(program, words, { env, stdio: ['ignore', 'pipe', 'pipe'], detached: true });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => {
      output[name] = (output[name] + text).slice(-KEPT_CHARACTERS);
    });
  }
  const limit = AbortSignal.timeout(limitSeconds * 1000);
  try {
    const [code, killer] = await once(child, 'close', { signal: AbortSignal.any([signal, limit]) });
    if (code === 0) return reportIn(output.stdout);
    throw new Error(`The load command ended with ${killer ?? `code ${code}`}: ${output.stderr.trim().slice(-500)}`);
  } catch (error) {
    if (limit.aborted) throw new Error(`The load command was still running after ${limitSeconds} s.`);
    throw codeOf(error) === 'ENOENT' ? new Error(`There is no program ${quote(program)} to send the load.`) : error;
  } finally {
    try {
      if (child.pid) process.kill(-child.pid, 'SIGKILL');
    } catch {
      // Its whole group has already ended.
    }
  }
}

/** Returns answers per second over the step or, if a queue outlasts the step, until the last answer. */
export function deliveredRate(requests: readonly ClientRecord[], step: number): number {
  const began = requests.reduce((first, { time }) => Math.min(first, time), Number.POSITIVE_INFINITY);
  const ends = requests.flatMap(({ error, time, lag, lookup = 0, total = 0 }) =>
    error ? [] : time + lag + lookup + total - began,
  );
  return (ends.length * 1000) / ends.reduce((last, end) => Math.max(last, end), step * 1000);
}

async function ownLoad({ play }: RunContext, { step, message }: Saturation, rate: number): Promise<Values> {
  const requests = await play({ arrivals: rateArrivals(rate, step), range: message ?? undefined }, { rate });
  return { ...deliveryOf(requests), delivered: deliveredRate(requests, step) };
}

async function outsideLoad(context: RunContext, scenario: Saturation, rate: number): Promise<Values> {
  const { command = [], step, timeout } = scenario;
  const { name, port, nameServer } = context.destination;
  const addresses = (await context.service.ready()).map(({ hostAddress, address }) => hostAddress ?? address);
  const variables = {
    EDGETIDE_RATE: String(rate),
    EDGETIDE_SECONDS: String(step),
    EDGETIDE_ADDRESS: String(addresses[0]),
    EDGETIDE_ADDRESSES: addresses.join(','),
    EDGETIDE_PORT: String(port),
    EDGETIDE_NAME: name,
    EDGETIDE_DNS_ADDRESS: nameServer.address,
    EDGETIDE_DNS_PORT: String(nameServer.port),
  };
  const time = Date.now();
  const { delivered, latency } = await runLoadCommand(command, variables, step * 2 + timeout, context.signal);
  const values = { delivered, total: latency };
  context.record({ kind: 'step', time, labels: { rate }, values });
  return values;
}

function caseOf(scenario: Saturation, variant: Variant, instances: number): Case {
  const placed = [onOneHost(variant)];
  return {
    condition: { ...labelsOf(variant), instances },
    placed,
    async prepare(context): Promise<void> {
      await context.service.define(placed);
      await context.service.start(instances, context.signal);
      if (!scenario.command) await firstRequests(context, instances, scenario.message ?? undefined);
    },
    async measure(context): Promise<Measurement[]> {
      const measures: Measurement[] = [];
      for (const rate of scenario.rates) {
        const began = Date.now();
        const load = await (scenario.command ? outsideLoad : ownLoad)(context, scenario, rate);
        const ended = Date.now();
        const cpu = {
          hostCpu: meanOf(await context.usage.since(began, context.signal, ended), 'hostCpu'),
          serviceCpu: meanOf(await context.usage.ofService(began, context.signal, ended), 'serviceCpu'),
        };
        measures.push({ labels: { rate }, values: { ...load, deliveredShare: Number(load.delivered) / rate, ...cpu } });
      }
      return measures;
    },
  };
}

export function saturation(scenario: Saturation, variants: Variant[]): Design {
  const lines = { kind: 'lines' as const, x: 'rate', series: ['build', 'instances'] };
  return {
    cases: variants.flatMap((variant) => scenario.instances.map((count) => caseOf(scenario, variant, count))),
    seconds: scenario.rates.length * scenario.step,
    requests: scenario.command ? 0 : scenario.rates.reduce((sum, rate) => sum + rate * scenario.step, 0),
    figures: [
      { title: 'Delivered over offered rate', metrics: ['deliveredShare'], ...lines },
      { title: 'Latency', metrics: ['total'], ...lines },
      { title: 'CPU of the service', metrics: ['serviceCpu'], ...lines },
      { title: 'CPU of the host', metrics: ['hostCpu'], ...lines },
    ],
  };
}
