// The time of each command, API route and dashboard query, with 10 services and with 1,000.
//
// The fleets are those of fleet-size.ts, at work, with an EMA and a scoreboard. Ten services have 35 days of history:
// a sample a minute, and a change of the count in each half hour. Any others have the last day of that. The service
// that is asked about also changed by five instances every 15 s in its last hour. No service has an image.
//
// A request is timed until its answer's last byte, over a connection that is kept. Whatever a change sets off is left
// to pass before the next request. A command is timed from its spawn to its exit. `status` takes turns with an empty
// Node.js program in every round, and the other commands run in every seventh. A route or a command that is not timed
// is named with the reason, and one that is in neither list stops the run. Where a route passes the request on to an
// agent, the simulated one answers at once, so the time is the orchestrator's own part.

import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { median } from 'simple-statistics';
import { API } from '../../lib/model/api-wire.ts';
import type { ComparisonsView } from '../../lib/model/comparison.ts';
import type { BenchOptions, Comparison } from './comparison.ts';
import { addPages } from './dashboard/data-dir.ts';
import { THIS_VERSION } from './fleet-size/catalogue.ts';
import { SimulatedAgent } from './fleet-size/simulated-agent.ts';
import { inFleet, type SimulatedFleet } from './fleet-size/simulated-fleet.ts';
import { nameOf, type Size } from './fleet-size/size.ts';
import { COMMANDS, COMMANDS_LEFT_OUT, checkCommands, writeArguments } from './interfaces/commands.ts';
import { leftOutText } from './interfaces/coverage.ts';
import { storeHistory } from './interfaces/history.ts';
import { addReplayNode } from './interfaces/preparations.ts';
import { addressOf, type Request, ROUTES_LEFT_OUT, requestsOf } from './interfaces/requests.ts';
import { alternate, series } from './support/alternate.ts';
import { until } from './support/waiting.ts';

const SMALL: Size = { services: 10, hosts: 2, each: 5 };
const LARGE: Size = { services: 1000, hosts: 200, each: 5 };
const TARGET_MS = 100;
const WHOLE_STATUS = addressOf({ id: 'getStatus' }).title;
const EMPTY = 'an empty Node.js program';
const PATIENCE_MS = 180_000;
const ROUNDS_PER_COMMAND = 7;

/** In milliseconds. `cpu` is that of the orchestrator's main thread, with whatever else it did meanwhile. */
interface Timing {
  wall: number;
  cpu: number;
}

/** By title. */
type Samples<Sample> = Map<string, Sample[]>;

interface Measured {
  requests: Samples<Timing>;
  commands: Samples<number>;
  status: Record<'ours' | 'empty', number[]>;
}

function add<Sample>(samples: Samples<Sample>, title: string, sample: Sample): void {
  samples.set(title, [...(samples.get(title) ?? []), sample]);
}

/** The other threads come and go, and answer no requests. */
function mainThreadMs({ pid }: SimulatedFleet): number {
  return Number.parseFloat(readFileSync(`/proc/${pid}/schedstat`, 'utf8')) / 1e6;
}

async function send(fleet: SimulatedFleet, request: Request): Promise<Timing> {
  const { method, path, title } = addressOf(request);
  const url = new URL(path, await fleet.editorUrl);
  const content = request.body && {
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(request.body),
  };
  const [cpu, began] = [mainThreadMs(fleet), performance.now()];
  const response = await fetch(url, { method, ...content });
  const answer = await response.arrayBuffer();
  const wall = performance.now() - began;
  if (!response.ok) throw new Error(`${title} was answered with ${response.status}: ${Buffer.from(answer)}`);
  return { wall, cpu: mainThreadMs(fleet) - cpu };
}

/** Resolves to a board's ID, once the fleet has its size and every service a forecast. */
async function untilAtWork(fleet: SimulatedFleet, { services, each }: Size): Promise<string> {
  const boardsUrl = new URL(`.${API}/boards`, await fleet.editorUrl);
  let board = '';
  const isAtWork = async (): Promise<boolean> => {
    const { boards } = (await (await fetch(boardsUrl)).json()) as ComparisonsView;
    if (!boards[0] || boards.length < services) return false;
    board = boards[0].id;
    const status = await (await fleet.client).status();
    return status.services.flatMap(({ instances }) => instances).length >= services * each * 0.9;
  };
  await until('the fleet is at work', isAtWork, PATIENCE_MS);
  return board;
}

async function timeRequests(fleet: SimulatedFleet, board: string, rounds: number): Promise<Samples<Timing>> {
  const agent = new SimulatedAgent(LARGE.hosts);
  const samples: Samples<Timing> = new Map();
  try {
    const spare = { name: agent.name, url: await agent.listen(), token: 'a-simulated-agent-takes-any' };
    const requests = requestsOf({ spare, board });
    for (let round = 0; round < rounds; round++) {
      for (const request of requests) {
        const { method, title } = addressOf(request);
        const name = (await request.prepare?.(await fleet.client)) ?? request.name;
        add(samples, title, await send(fleet, { ...request, name }));
        if (request.lingersMs) await sleep(request.lingersMs);
        // This waits behind the round of planning that a change begins.
        if (method !== 'GET') await send(fleet, { id: 'getSession' });
      }
    }
    return samples;
  } finally {
    agent.close();
  }
}

async function timeCommands(url: string, dataDir: string, rounds: number): Promise<Omit<Measured, 'requests'>> {
  const options = { cwd: dataDir, env: { PATH: process.env.PATH, EDGETIDE_DATA_DIR: dataDir }, maxBuffer: 2 ** 26 };
  async function timeNode(...args: string[]): Promise<number> {
    const began = performance.now();
    await promisify(execFile)(process.execPath, args, options);
    return performance.now() - began;
  }
  const timeOurs = (...args: string[]): Promise<number> => timeNode(THIS_VERSION.command, ...args, '--url', url);
  const status = await alternate({ ours: () => timeOurs('status'), empty: () => timeNode('empty.mjs') }, rounds);
  const commands: Samples<number> = new Map();
  for (let round = 0; round < rounds; round += ROUNDS_PER_COMMAND) {
    for (const [name, ...args] of COMMANDS) add(commands, name, await timeOurs(...name.split(' '), ...args));
  }
  return { status, commands } as Omit<Measured, 'requests'>;
}

function measure(size: Size, rounds: number): Promise<Measured> {
  let dataDir = '';
  async function work(fleet: SimulatedFleet): Promise<Measured> {
    const board = await untilAtWork(fleet, size);
    const requests = await timeRequests(fleet, board, rounds);
    return { requests, ...(await timeCommands(await fleet.editorUrl, dataDir, rounds)) };
  }
  return inFleet(size, work, THIS_VERSION, (made) => {
    dataDir = made;
    storeHistory(dataDir, size.services);
    addPages(dataDir, THIS_VERSION);
    addReplayNode(dataDir);
    writeArguments(dataDir);
  });
}

function bySize(measure: string, large: number[], small: number[] = []): Comparison {
  return { measure, unit: 'ms', ours: series(nameOf(LARGE), large), peers: [series(nameOf(SMALL), small)] };
}

function statusAgainstEmpty(size: Size, { status }: Measured, findings: string[]): Comparison {
  return {
    measure: `edgetide status, with ${nameOf(size)}`,
    unit: 'ms',
    ours: series('edgetide status', status.ours),
    peers: [series(EMPTY, status.empty)],
    target: { ratio: 2, to: EMPTY },
    findings,
  };
}

export async function run({ rounds = 7 }: BenchOptions): Promise<Comparison[]> {
  checkCommands();
  const small = await measure(SMALL, rounds);
  const large = await measure(LARGE, rounds);
  const wallOf = ({ wall }: Timing): number => wall;
  const requests = [...large.requests].map(([title, timings]) => ({
    ...bySize(title, timings.map(wallOf), small.requests.get(title)?.map(wallOf)),
    atMost: title === WHOLE_STATUS ? undefined : TARGET_MS,
    findings: [`The large fleet’s main thread used ${median(timings.map(({ cpu }) => cpu)).toFixed(1)} ms of CPU.`],
  }));
  return [
    ...requests,
    ...[...large.commands].map(([name, times]) => bySize(`edgetide ${name}`, times, small.commands.get(name))),
    statusAgainstEmpty(SMALL, small, []),
    statusAgainstEmpty(LARGE, large, [ROUTES_LEFT_OUT, COMMANDS_LEFT_OUT].flatMap(leftOutText)),
  ];
}
