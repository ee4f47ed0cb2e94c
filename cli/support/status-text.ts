import type { InstanceStatus, ServiceStatus, Status } from '../../lib/model/api-wire.ts';
import { certificateText } from '../../lib/model/certificate.ts';
import type { Counts } from '../../lib/model/demand.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { holdText } from '../../lib/model/hold.ts';
import type { Usage } from '../../lib/model/host.ts';
import { labelsText } from '../../lib/model/host-labels.ts';
import type { FollowerStatus } from '../../lib/model/name-servers.ts';
import { placeOf } from '../../lib/model/offer.ts';
import type { Problem } from '../../lib/model/problem.ts';
import type { PullAheadStatus } from '../../lib/model/pull-ahead.ts';
import type { SiteStatus } from '../../lib/model/site.ts';
import { servedByText } from '../../lib/model/site.ts';
import { adviceLines, leadershipText, learnedText, rolloutText, UNIT_NAMES } from '../../lib/model/status-text.ts';
import { formatNames, formatNumber, formatSize, plural } from '../../lib/model/units.ts';
import type { Stateful } from '../../lib/model/volume.ts';
import { hostAndPort } from '../../lib/support/addresses.ts';
import { indented, joinLines, type Line, listing, table } from './output.ts';

function timeOfDay(time: number): string {
  // `toLocaleTimeString` gives the same, but first takes milliseconds to load the locale.
  return new Date(time).toTimeString().slice(0, 8);
}

function usageCells(usage: Usage | undefined): string[] {
  return usage ? [`${Math.round(usage.cpu * 100)}%`, formatSize(usage.memory)] : ['-', '-'];
}

function phaseText({ phase, progress }: InstanceStatus): string | undefined {
  if (!progress) return phase;
  return `${phase} ${Math.floor((100 * progress.done) / progress.total)}% of ${formatSize(progress.total)}`;
}

function instanceRow(instance: InstanceStatus): string[] {
  const { id, host, build, address, hostAddress, state, usage, startup, outgoing } = instance;
  const fate = instance.standby && !['warm', 'failed', 'unknown'].includes(state) && 'to be warm';
  const detail = outgoing ? 'to be replaced' : [phaseText(instance), fate].filter(Boolean).join(', ');
  const start = startup && `${((startup.pull + startup.boot + startup.probe) / 1000).toFixed(1)} s, ${startup.image}`;
  const reachedAt = address && hostAddress ? `${hostAddress} -> ${address}` : (address ?? '-');
  return [id, host, build, reachedAt, detail ? `${state} (${detail})` : state, ...usageCells(usage), start ?? '-'];
}

function statefulText({ volumes, hosts, movingTo, notice }: Stateful): string {
  const writer = hosts.length > 1 || notice ? 'it' : 'one instance';
  const place = hosts.length > 0 ? `on ${hosts.join(' and ')}` : 'on the host that first runs it';
  const moving = movingTo ? `, and is moving to ${movingTo}` : '';
  return `Stateful: ${writer} writes ${volumes.join(' and ')} ${place}${moving}.`;
}

export function statefulLines(stateful: Stateful | undefined): Line[] {
  return stateful ? [statefulText(stateful), stateful.moveFailure, stateful.notice] : [];
}

export function pullAheadLines({ hosts, held, pulling, failed, failures }: PullAheadStatus): string[] {
  const unfinished = [pulling > 0 && `${pulling} pulling`, failed > 0 && `${failed} failing`].filter(Boolean);
  const reasons = failures.map((failure) => `Not on ${formatNames(failure.hosts, 3)}: ${failure.reason}`);
  return [[`Image on ${held} of ${plural(hosts, 'host')}`, ...unfinished].join(', '), ...reasons];
}

function countsText({ lookups, connections, requests }: Counts): string {
  const others = connections === null ? 'not counted' : connections - (requests ?? 0);
  const counts = [
    `lookups ${lookups}`,
    requests !== undefined && `requests ${requests}`,
    (requests === undefined || others !== 0) && `connections ${others}`,
  ];
  return counts.filter(Boolean).join(', ');
}

function demandLine({ unit, counts }: ServiceStatus): Line {
  const name = UNIT_NAMES[unit];
  if (!counts) return `Demand is counted ${unit === 'outside' ? name : `in ${name}`}.`;
  return `Demand in the last interval: ${formatNumber(counts.demand)} ${name} (${countsText(counts)})`;
}

/** The last decision. With sites, a table of them and the last decision of each that needs or has instances. */
function decisionLines({ sites, decision }: ServiceStatus): Line[] {
  if (!sites) return [decision && `Decided at ${timeOfDay(decision.time)}: ${decision.reason}`];
  const rows = sites.map((at) => {
    const demand = at.counts ? formatNumber(at.counts.demand) : '-';
    return [at.site, demand, String(at.wanted), `${at.ready} of ${at.desired}`, servedByText(at)];
  });
  const active = sites.filter(({ wanted, desired }) => wanted + desired > 0);
  return [
    ...table([['SITE', 'DEMAND', 'NEEDS', 'READY THERE', 'SERVED BY'], ...rows]).split('\n'),
    ...active.map(
      ({ site, decision: last }) => last && `Decided for ${site} at ${timeOfDay(last.time)}: ${last.reason}`,
    ),
  ];
}

function serviceText(service: ServiceStatus): string {
  const { name, desired, asleep, stale, hold, rollout, stateful, certificate, pullAhead, instances } = service;
  const count = (state: string): number => instances.filter((instance) => instance.state === state).length;
  const outgoing = instances.filter((instance) => instance.outgoing).length;
  const slow = instances.find(({ state, reason }) => state === 'starting' && reason);
  const summary = [
    asleep ? 'asleep until the next lookup' : `${count('ready')} of ${desired} ready`,
    count('warm') > 0 && `${count('warm')} warm`,
    hold && `${holdText(hold)} since ${new Date(hold.since).toLocaleString('en-GB')}`,
    stale && 'stale (no counts are arriving, so the target is held)',
  ];
  const details = [
    rollout?.state === 'running' && rolloutText(rollout),
    stateful && statefulText(stateful),
    outgoing > 0 && !stateful && `${outgoing} still serve until their replacements are ready.`,
    slow && `Waiting for ${slow.id}: ${slow.reason}`,
    certificate && certificateText(certificate),
    ...(pullAhead ? pullAheadLines(pullAhead) : []),
    demandLine(service),
    service.learned && learnedText(service.learned, service.unit),
    ...adviceLines(service.advice),
    ...decisionLines(service),
  ];
  const heading = ['INSTANCE', 'HOST', 'BUILD', 'ADDRESS', 'STATE', 'CPU', 'MEMORY', 'STARTED IN'];
  const instanceTable = instances.length > 0 && table([heading, ...instances.map(instanceRow)], '  ');
  return joinLines([`${name}: ${summary.filter(Boolean).join(', ')}`, ...indented(details), instanceTable]);
}

export function hostsText(hosts: Status['hosts']): string {
  const hasSites = hosts.some(({ site }) => site);
  const siteCell = (site = DEFAULT_SITE): string[] => (hasSites ? [site] : []);
  const heading = ['STATE', 'REACHED AT', 'NETWORK', 'RUNTIMES', 'INSTANCES', 'CPU', 'MEMORY'];
  const rows = hosts.map(({ name, site, state, incompatible, leaving, draining, info, instances, usage, ssh, url }) => [
    name,
    ...siteCell(site),
    [state, incompatible && 'needs upgrade', leaving ? 'leaving' : draining && (instances > 0 ? 'draining' : 'drained')]
      .filter(Boolean)
      .join(', '),
    ssh ?? url,
    info ? (info.advertise ? `forwarded at ${info.advertise}` : 'routed') : '-',
    info?.runtimes.map((runtime) => `${runtime.name}/${runtime.architecture} ${placeOf(runtime)}`).join(', ') ?? '-',
    String(instances),
    ...usageCells(usage),
  ]);
  return joinLines([
    listing(['HOST', ...siteCell('SITE'), ...heading], rows, 'No hosts. Add one with `edgetide host add user@host`.'),
    ...hosts.map(({ name, labels }) => labels && `${name} is labelled ${labelsText(labels)}`),
  ]);
}

export function sitesText(sites: readonly SiteStatus[]): string {
  if (sites.length <= 1) return 'No sites but default. Add one with `edgetide site set NAME --network CIDR`.';
  const cell = (names: readonly string[]): string => formatNames(names, 6) || '-';
  const rows = sites.map(({ name, networks, fallback, hosts }) => {
    return [name, name === DEFAULT_SITE ? 'all others' : cell(networks), cell(fallback), cell(hosts)];
  });
  return table([['SITE', 'CLIENT NETWORKS', 'FALLBACK', 'HOSTS'], ...rows]);
}

function followersText(followers: readonly FollowerStatus[]): string {
  const rows = followers.map(({ name, kind, state, listeners }) => [
    kind === 'dns' ? name : `${name} (orchestrator)`,
    state,
    listeners.map(({ address, port }) => hostAndPort(address, port)).join(', ') || '-',
    listeners.flatMap(({ hostname }) => hostname ?? []).join(', ') || '-',
  ]);
  return table([['NAME SERVER', 'STATE', 'ADDRESS', 'NS NAME'], ...rows]);
}

function problemsText(problems: readonly Problem[]): Line {
  const lines = indented(problems.map(({ text }) => text));
  return problems.length > 0 && joinLines([`${plural(problems.length, 'problem')}:`, ...lines]);
}

export function statusText(status: Status): string {
  const { services, hosts, sites, nameServers, followers, interval, problems = [], leadership } = status;
  const servers = nameServers.map(({ zone, address, port }) => `${zone} at ${hostAndPort(address, port)}`);
  const paragraphs = [
    leadership && leadershipText(leadership),
    ...(services.length > 0 ? services.map(serviceText) : ['No services. Add one with `edgetide apply FILE`.']),
    hostsText(hosts),
    sites && sitesText(sites),
    servers.length > 0 && `DNS: ${servers.join(', ')}, counted every ${interval} s`,
    followers && followersText(followers),
    // These come last, where a large fleet does not scroll them out of sight.
    problemsText(problems),
  ];
  return paragraphs.filter(Boolean).join('\n\n');
}
