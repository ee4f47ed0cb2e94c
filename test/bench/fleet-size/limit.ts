import type { ThreadUse } from '../support/process-usage.ts';
import { isWhole, type Round } from './simulated-fleet.ts';
import { nameOf, type Size } from './size.ts';

/** A tenth of the default interval. */
export const LONGEST_ROUND_MS = 3000;
const MOST_MEGABYTES = 4000;
const LEAST_ANSWERED = 0.99;
/** Past this share of their thread, the simulated agents' own delays could be what breaks a criterion. */
const AGENTS_MOST_BUSY = 0.5;
/** Past this share of the time, so could the orchestrator's wait for a core. */
const MOST_WAITING = 0.2;

export interface Observed {
  size: Size;
  rounds: Round[];
  /** DNS answers a second, if the size has queries. */
  answered?: number;
}

export interface Step extends Observed {
  gaveWay: string[];
  /** The shares of the time in which the orchestrator and the simulated agents worked. Absent if the former ended. */
  usage?: { busiestThread: ThreadUse; agentsBusy: number };
}

/** The criteria that the fleet broke at one size, in words. None means that the size holds. */
export function whatGaveWay({ size, rounds, answered = 0 }: Observed): string[] {
  const failed = (count: number, what: string): string | false =>
    count * 2 >= rounds.length && `${count} of ${rounds.length} rounds ${what}`;
  const isLate = ({ ms, decisions }: Round): boolean => ms > LONGEST_ROUND_MS || decisions < size.services;
  const late = rounds.filter(isLate);
  const short = rounds.filter((round) => !isLate(round) && !isWhole(round, size));
  const dropped = Math.max(...rounds.map((round) => round.droppedLinks));
  const megabytes = mostMegabytes(rounds);
  return [
    failed(late.length, `had not decided and commanded every service within ${LONGEST_ROUND_MS} ms`),
    late.length * 2 < rounds.length && failed(late.length + short.length, 'were late, or lacked instances or commands'),
    dropped > 0 && `links to agents dropped ${dropped} times`,
    megabytes > MOST_MEGABYTES && `resident memory reached ${megabytes} MB`,
    answered < (size.queries ?? 0) * LEAST_ANSWERED && `only ${Math.floor(answered)} queries a second were answered`,
  ].filter((broken) => broken !== false);
}

function mostMegabytes(rounds: Round[]): number {
  return Math.round(Math.max(...rounds.map((round) => round.residentMegabytes)));
}

function describe({ size, rounds, usage }: Step): string {
  if (!usage) return nameOf(size);
  const percent = (share: number): string => `${Math.round(share * 100)}%`;
  const { running, waiting } = usage.busiestThread;
  const instances = Math.min(...rounds.map((round) => round.instances));
  const figures = [
    ...(rounds.length > 0 ? [`${instances} instances`, `${mostMegabytes(rounds)} MB`] : []),
    `busiest thread ran ${percent(running)} and waited ${percent(waiting)}`,
    `simulated agents ${percent(usage.agentsBusy)} busy`,
  ];
  return `${nameOf(size)} (${figures.join(', ')})`;
}

function doubtsAbout({ usage }: Step): string[] {
  if (!usage) return [];
  return [
    usage.agentsBusy > AGENTS_MOST_BUSY && 'The simulated agents were so busy that it may be their limit.',
    usage.busiestThread.waiting > MOST_WAITING && 'It waited so long for a core that it may be the machine’s limit.',
  ].filter((doubt) => doubt !== false);
}

/** Of steps that grow, and of which only the last may have given way. */
export function findingsOf(steps: Step[]): string[] {
  const held = steps.findLast(({ gaveWay }) => gaveWay.length === 0);
  const broken = steps.find(({ gaveWay }) => gaveWay.length > 0);
  const holds = held ? `Holds: ${describe(held)}.` : 'No size held.';
  if (!broken) return [holds, 'Nothing gave way, so the limit is higher.'];
  return [holds, `Gives way: ${describe(broken)}: ${broken.gaveWay.join('; ')}.`, ...doubtsAbout(broken)];
}
