import { isMix, learns, mixOf, namesInUse, scalesOnCpu } from '../../../lib/model/capacity.ts';
import type { Instance } from '../../../lib/model/instance.ts';
import type { Service } from '../../../lib/model/service.ts';
import { type ServiceEntry, type StoredRollout, specOfBuild, stopsFirstIn } from '../../state/index.ts';
import { finished, stepAfter } from './steps.ts';

function useText(service: Service): string {
  const mix = mixOf(service, 1).map(({ build, traffic }) => `${build} ${Math.round(traffic * 100)}%`);
  return (isMix(service.use) ? mix : namesInUse(service)).join(' and ');
}

function releaseOf(entry: ServiceEntry, build: string): string | undefined {
  return Object.hasOwn(entry.service.builds, build) ? specOfBuild(entry, build).release : undefined;
}

function releasesText(entry: ServiceEntry): string {
  return [useText(entry.service), ...namesInUse(entry.service).map((build) => releaseOf(entry, build))].join(' ');
}

/** `ready` may be of builds that are not in `use`, where decisions choose the build. */
function runsTheSame(a: ServiceEntry, b: ServiceEntry, ready: readonly Instance[]): boolean {
  const builds = new Set([...namesInUse(a.service), ...ready.map(({ build }) => build)]);
  const isKept = (build: string): boolean => releaseOf(a, build) === releaseOf(b, build);
  return useText(a.service) === useText(b.service) && [...builds].every(isKept);
}

/**
 * Returns the rollout to store with `next`. If it replaces an unfinished rollout it keeps that one's base, so that a
 * rollback always leads to something that has proved itself.
 */
export function rolloutFor(
  previous: ServiceEntry,
  next: ServiceEntry,
  ready: readonly Instance[],
  now: number,
): StoredRollout | undefined {
  const { rollout: last, ...settled } = previous;
  if (last?.state !== 'rolled-back' && runsTheSame(previous, next, ready)) return last;
  const base = last?.base ?? settled;
  const isReturn = runsTheSame(base, next, ready);
  const isLastGood = !isReturn && last?.lastGood === releasesText(next);
  const begun: Omit<StoredRollout, 'aim'> = {
    from: useText((isReturn ? previous : base).service),
    to: useText(next.service),
    revision: next.revision,
    state: 'running',
    share: 0,
    since: now,
    lastGood: last?.lastGood,
    // A release that its owner goes back from never counts as the last good one.
    replaces: isLastGood ? undefined : isReturn ? last?.lastGood : releasesText(base),
  };
  // A service that stops first has nothing of its base running, once a rollout has begun.
  const hasStopped = last?.base !== undefined && stopsFirstIn(previous);
  if (!hasStopped && !ready.some(({ build, release }) => release === releaseOf(base, build))) {
    return finished(
      { ...begun, replaces: isLastGood ? undefined : last?.lastGood },
      'Nothing was serving that it could fall back on, so it took no steps.',
    );
  }
  // A client knows one port, so sharing the traffic between two would only lose more of it.
  if (base.service.port !== next.service.port) return finished(begun, 'The port changed, so it took no steps.');
  if (isLastGood)
    return {
      ...begun,
      base,
      isReturn: true,
      aim: 1,
      reason: 'It went back to the release before, so it took no steps.',
    };
  const running = { ...begun, base, isReturn, aim: 1 };
  const takesSteps = !isReturn && !stopsFirstIn({ ...next, rollout: running });
  return takesSteps ? { ...running, aim: stepAfter(0, next.service.rollout) } : running;
}

/** Gives the old release the new one's capacity if their units differ or only one learns, since a rollout compares the two. */
export function inUnitOf(next: Service, previous: ServiceEntry): ServiceEntry {
  const { service, rollout } = previous;
  if (scalesOnCpu(service) === scalesOnCpu(next) && learns(service) === learns(next)) return previous;
  const builds = Object.entries(service.builds).map(([name, build]) => [
    name,
    { ...build, capacity: next.builds[name]?.capacity },
  ]);
  return {
    ...previous,
    service: {
      ...service,
      capacity: next.capacity,
      responseTime: next.responseTime,
      builds: Object.fromEntries(builds),
    },
    ...(rollout?.base && { rollout: { ...rollout, base: inUnitOf(next, rollout.base) } }),
  };
}
