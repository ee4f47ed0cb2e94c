import { setImmediate as nextTurn } from 'node:timers/promises';
import type { FleetRow, FleetView } from '../../lib/model/fleet-view.ts';
import type { Problem } from '../../lib/model/problem.ts';
import { DEFAULT_RANGE_INTERVALS, rangeAsked } from '../../lib/model/range.ts';
import { matchesSearch } from '../../lib/model/search.ts';
import { readyCount } from '../../lib/model/status-text.ts';
import { sum } from '../../lib/support/counts.ts';
import type { State } from '../state/index.ts';
import { deletedServices } from './deleted-services.ts';
import { gridOf } from './timelines.ts';

/** About 10 ms of reading, between which the loop goes on. */
const SERIES_PER_READ = 64;
const SEVERITIES = ['danger', 'warning', undefined];
const byName = new Intl.Collator('en', { numeric: true }).compare;

type Recent = Pick<FleetRow, 'demand' | 'capacity'>;
type Standing = Omit<FleetRow, keyof Recent>;

function recentOf({ catalogue, store, interval }: State, service: string, now: number): Recent {
  const range = rangeAsked({}, interval, now);
  const { step, time } = gridOf(range, interval, DEFAULT_RANGE_INTERVALS + 1);
  const steps = catalogue.sites.names.flatMap((site) => store.cycles.steps({ service, site }, range, step));
  const byStart = Map.groupBy(steps, ({ start }) => start);
  const column = (name: keyof Recent): (number | null)[] =>
    time.map((start) => {
      const known = byStart.get(start)?.flatMap((each) => each[name] ?? []) ?? [];
      return known.length > 0 ? sum(known) : null;
    });
  return { demand: column('demand'), capacity: column('capacity') };
}

function standings(state: State, problems: readonly Problem[]): Standing[] {
  const { catalogue, targets } = state;
  const byService = Map.groupBy(problems, ({ service }) => service);
  return [...catalogue.services].map(([name, { service }]) => ({
    name,
    ready: readyCount(state.served(name)),
    desired: targets.of(service).count,
    asleep: targets.isAsleep(service),
    hold: targets.hold(service),
    problems: byService.get(name) ?? [],
  }));
}

function textsOf({ name, asleep, hold, problems }: Standing): string[] {
  return [name, asleep ? 'asleep' : '', hold?.kind ?? '', ...problems.map(({ text }) => text)];
}

/** `problems` has the worst first. History is read only for the first `limit` services that match `find`. */
export async function fleetView(
  state: State,
  problems: readonly Problem[],
  { find, limit }: { find: string; limit: number },
): Promise<FleetView> {
  const now = state.clock.now();
  const all = standings(state, problems);
  const rankOf = (each: Standing): number => SEVERITIES.indexOf(each.problems[0]?.severity);
  const found = all
    .filter((each) => matchesSearch(find, textsOf(each)))
    .sort((a, b) => rankOf(a) - rankOf(b) || byName(a.name, b.name));
  const rowsPerRead = Math.ceil(SERIES_PER_READ / state.catalogue.sites.names.length);
  const rows: FleetRow[] = [];
  for (const each of found.slice(0, limit)) {
    if (rows.push({ ...each, ...recentOf(state, each.name, now) }) % rowsPerRead === 0) await nextTurn();
  }
  const hosts = state.hosts.all();
  return {
    totals: {
      services: all.length,
      troubled: all.filter((each) => each.problems.length > 0).length,
      ready: sum(all.map(({ ready }) => ready)),
      desired: sum(all.map(({ desired }) => desired)),
      hosts: hosts.length,
      hostsUp: hosts.filter((host) => host.state === 'up').length,
    },
    found: found.map((each) => ({ name: each.name, severity: each.problems[0]?.severity })),
    rows,
    problems: problems.filter(({ service }) => service === undefined),
    deleted: deletedServices(state).filter(({ name }) => matchesSearch(find, [name, 'deleted'])),
  };
}
