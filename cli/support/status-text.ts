import type { InstanceStatus, ServiceStatus, Status } from '../../lib/model/api-wire.ts';
import { certificateText } from '../../lib/model/certificate.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { healthLines } from '../../lib/model/health-text.ts';
import { holdText } from '../../lib/model/hold.ts';
import type { Usage } from '../../lib/model/host.ts';
import { labelsText } from '../../lib/model/host-labels.ts';
import { leadershipText } from '../../lib/model/leadership-text.ts';
import { placeOf } from '../../lib/model/offer.ts';
import { rolloutText } from '../../lib/model/rollout-text.ts';
import { formatMemory } from '../../lib/model/units.ts';
import type { Stateful } from '../../lib/model/volume.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';
import { formatSize } from '../../repository/size.ts';
import { demandLines } from './demand-text.ts';
import { followersText } from './followers-text.ts';
import { table } from './output.ts';
import { pullAheadLines } from './pull-ahead-text.ts';
import { serviceSitesLines, sitesText } from './sites-text.ts';

function usageCells(usage: Usage | undefined): string[] {
  return usage ? [`${Math.round(usage.cpu * 100)}%`, formatMemory(usage.memory)] : ['-', '-'];
}

export function phaseText({ phase, progress }: Pick<InstanceStatus, 'phase' | 'progress'>): string | undefined {
  return progress
    ? `${phase} ${Math.floor((100 * progress.done) / progress.total)}% of ${formatSize(progress.total)}`
    : phase;
}

function instanceRow(instance: InstanceStatus): string[] {
  const { id, host, build, address, hostAddress, state, usage, startup, outgoing } = instance;
  const fate = instance.standby && !['warm', 'failed', 'unknown'].includes(state) && 'to be warm';
  const detail = outgoing ? 'to be replaced' : [phaseText(instance), fate].filter(Boolean).join(', ');
  const start = startup
    ? `${((startup.pull + startup.boot + startup.probe) / 1000).toFixed(1)} s, ${startup.image}`
    : '-';
  const reachedAt = address && hostAddress ? `${hostAddress} -> ${address}` : (address ?? '-');
  return [id, host, build, reachedAt, detail ? `${state} (${detail})` : state, ...usageCells(usage), start];
}

export function statefulLines({ volumes, hosts, movingTo, moveFailure, notice }: Stateful): string[] {
  const place = hosts.length > 0 ? `on ${hosts.join(' and ')}` : 'on the host that first runs it';
  const moving = movingTo ? `, and is moving to ${movingTo}` : '';
  const fact = `Stateful: ${hosts.length > 1 || notice ? 'it' : 'one instance'} writes ${volumes.join(' and ')} ${place}${moving}.`;
  return [fact, moveFailure, notice].flatMap((line) => (line ? `  ${line}` : []));
}

function serviceText(service: ServiceStatus): string {
  const { name, desired, asleep, stale, hold, decision, problem, pullAhead, instances } = service;
  const ready = instances.filter(({ state }) => state === 'ready').length;
  const outgoing = instances.filter((instance) => instance.outgoing).length;
  const slow = instances.find(({ state, reason }) => state === 'starting' && reason);
  const warm = instances.filter(({ state }) => state === 'warm').length;
  const summary = [
    asleep ? 'asleep until the next lookup' : `${ready} of ${desired} ready`,
    warm > 0 && `${warm} warm`,
    hold && `${holdText(hold)} since ${new Date(hold.since).toLocaleString('en-GB')}`,
    stale && 'stale (no counts are arriving, so the target is held)',
  ];
  const heading = ['INSTANCE', 'HOST', 'BUILD', 'ADDRESS', 'STATE', 'CPU', 'MEMORY', 'STARTED IN'];
  const lines = [
    `${name}: ${summary.filter(Boolean).join(', ')}`,
    service.rollout && service.rollout.state !== 'done' && `  ${rolloutText(service.rollout)}`,
    ...healthLines(instances).map((line) => `  ${line}`),
    ...(service.stateful ? statefulLines(service.stateful) : []),
    outgoing > 0 && !service.stateful && `  ${outgoing} still serve until their replacements are ready.`,
    slow && `  Waiting for ${slow.id}: ${slow.reason}`,
    problem && `  Problem: ${problem}`,
    service.certificate?.problem && `  Problem: ${service.certificate.problem}`,
    service.certificate && `  ${certificateText(service.certificate)}`,
    ...(pullAhead ? pullAheadLines(pullAhead).map((line) => `  ${line}`) : []),
    ...demandLines(service).map((line) => `  ${line}`),
    ...(service.sites ? serviceSitesLines(service.sites) : []),
    !service.sites &&
      decision &&
      `  Decided at ${new Date(decision.time).toLocaleTimeString('en-GB')}: ${decision.reason}`,
    instances.length > 0 && table([heading, ...instances.map(instanceRow)], '  '),
  ];
  return lines.filter(Boolean).join('\n');
}

export function hostsText(hosts: Status['hosts']): string {
  if (hosts.length === 0) return 'No hosts. Add one with `edgetide host add user@host`.';
  const hasSites = hosts.some(({ site }) => site);
  const rows = hosts.map(
    ({ name, site = DEFAULT_SITE, state, leaving, draining, info, instances, usage, ssh, url }) => [
      name,
      ...(hasSites ? [site] : []),
      [state, leaving ? 'leaving' : draining && (instances > 0 ? 'draining' : 'drained')].filter(Boolean).join(', '),
      ssh ?? url,
      info ? (info.advertise ? `forwarded at ${info.advertise}` : 'routed') : '-',
      info?.runtimes.map((runtime) => `${runtime.name}/${runtime.architecture} ${placeOf(runtime)}`).join(', ') ?? '-',
      String(instances),
      ...usageCells(usage),
    ],
  );
  const labels = hosts.flatMap(({ name, labels }) => (labels ? `${name} is labelled ${labelsText(labels)}` : []));
  const problems = hosts.flatMap(({ name, problem }) => (problem ? `${name}: ${problem}` : []));
  return [
    table([
      [
        'HOST',
        ...(hasSites ? ['SITE'] : []),
        'STATE',
        'REACHED AT',
        'NETWORK',
        'RUNTIMES',
        'INSTANCES',
        'CPU',
        'MEMORY',
      ],
      ...rows,
    ]),
    ...labels,
    ...problems,
  ].join('\n');
}

export function statusText(status: Status): string {
  const { services, hosts, sites, nameServers, followers, interval, problem, leadership } = status;
  const servers = nameServers.map(({ zone, address, port }) => `${zone} at ${hostAndPort(address, port)}`);
  return [
    ...(problem ? [problem] : []),
    ...(status.warnings ?? []),
    ...(leadership ? [[leadershipText(leadership), ...(leadership.warnings ?? [])].join('\n')] : []),
    ...(services.length > 0 ? services.map(serviceText) : ['No services. Add one with `edgetide apply FILE`.']),
    hostsText(hosts),
    ...(sites ? [sitesText(sites)] : []),
    servers.length > 0
      ? `DNS: ${servers.join(', ')}, counted every ${interval} s`
      : 'No name server is listening. Look at the balancer node in the editor.',
    ...(followers ? [followersText(followers)] : []),
  ].join('\n\n');
}
