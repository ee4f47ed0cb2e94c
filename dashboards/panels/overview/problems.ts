import type { ServiceStatus, Status } from '../../../lib/model/api-wire.ts';
import { certificateTrouble } from '../../../lib/model/certificate.ts';
import type { Host } from '../../../lib/model/host.ts';
import { followerTrouble, healthLines, readyCount, rolloutText } from '../../../lib/model/status-text.ts';
import { formatNames, plural } from '../../../lib/model/units.ts';

export interface Problem {
  tone: 'danger' | 'warning';
  text: string;
  /** The page that says more. */
  page?: 'hosts' | 'cycles' | 'services';
  service?: string;
}

const MOST_NAMES = 5;

function* ofHosts(hosts: Host[]): Generator<Problem> {
  if (hosts.length === 0) {
    yield { tone: 'danger', text: 'There is no host to run anything on. Add one with `edgetide host add USER@HOST`.' };
  }
  const lost = hosts.filter(({ state }) => state === 'unreachable');
  const [first] = lost;
  if (!first) return;
  const text =
    lost.length === 1
      ? `Host ${first.name} is unreachable. ${first.problem ?? 'Check that its agent runs.'}`
      : `${lost.length} hosts are unreachable: ${formatNames(
          lost.map(({ name }) => name),
          MOST_NAMES,
        )}.`;
  yield { tone: lost.length === hosts.length ? 'danger' : 'warning', text, page: 'hosts' };
}

function* ofService(service: ServiceStatus): Generator<Problem> {
  const { name, desired, problem, stale, outgrown, hold, instances, pullAhead, rollout, stateful } = service;
  const about = (tone: Problem['tone'], text: string, page: Problem['page']): Problem => ({
    tone,
    text: `${name}: ${text}`,
    page,
    service: name,
  });
  const ready = readyCount(instances);
  const failure = instances.findLast(({ state }) => state === 'failed')?.reason;
  const trouble = [problem ?? (failure && `An instance failed. ${failure}`), ...healthLines(instances)]
    .filter(Boolean)
    .join(' ');
  if (trouble) yield about(ready === 0 ? 'danger' : 'warning', `${ready} of ${desired} ready. ${trouble}`, 'cycles');
  const tls = service.certificate && certificateTrouble(service.certificate);
  if (tls) yield about(tls.tone, tls.text, 'services');
  if (rollout?.state === 'rolled-back') yield about('warning', rolloutText(rollout), 'services');
  for (const text of [stateful?.notice, stateful?.moveFailure]) if (text) yield about('warning', text, 'services');
  if (outgrown) {
    const limit = hold ? `it is ${hold.kind} there` : stateful ? 'it is stateful' : 'that is its maximum';
    yield about('warning', `Demand is more than ${plural(desired, 'instance')} can serve, and ${limit}.`, 'services');
  }
  if (stale) yield about('warning', `Counts have stopped arriving, so it stays at ${desired}.`, 'cycles');
  const [pull] = pullAhead?.failures ?? [];
  if (pull && !trouble) {
    yield about('warning', `${plural(pull.hosts.length, 'host')} could not pull its image. ${pull.reason}`, 'services');
  }
}

/** Returns the fleet's problems: the worst first, and among equals those of the `chosen` service. */
export function problemsOf(status: Status, chosen?: string): Problem[] {
  const { problem, leadership, nameServers, followers = [], hosts, services } = status;
  const problems: Problem[] = problem ? [{ tone: 'danger', text: problem }] : [];
  if (!problem && nameServers.length === 0) {
    problems.push({ tone: 'danger', text: 'No name server listens. Deploy a flow that has a DNS balancer node.' });
  }
  const silences = followers.flatMap((follower) => followerTrouble(follower) ?? []);
  for (const text of [...(status.warnings ?? []), ...(leadership?.warnings ?? []), ...silences])
    problems.push({ tone: 'warning', text });
  const first = services.toSorted((a, b) => Number(b.name === chosen) - Number(a.name === chosen));
  problems.push(...ofHosts(hosts), ...first.flatMap((service) => [...ofService(service)]));
  return problems.sort((a, b) => Number(b.tone === 'danger') - Number(a.tone === 'danger'));
}
