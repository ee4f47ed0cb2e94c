import type { Status } from '../../../lib/model/api-wire.ts';
import { certificateTrouble } from '../../../lib/model/certificate.ts';
import type { HostState, Usage } from '../../../lib/model/host.ts';
import { type Instance, instanceSchema } from '../../../lib/model/instance.ts';
import { type LeadershipStatus, leadershipStatusSchema } from '../../../lib/model/leadership.ts';
import { followerStatusSchema } from '../../../lib/model/name-servers.ts';
import { problemSchema } from '../../../lib/model/problem.ts';
import type { ServiceAtSite } from '../../../lib/model/site.ts';
import { sum } from '../../../lib/support/counts.ts';
import { shareAt } from '../../scheduler/index.ts';
import type { ServiceFigures } from '../status.ts';
import type { Metric, Reading } from './exposition.ts';

type Service = ServiceFigures & { instances: Instance[] };

/** What the fleet looks like at one scrape. */
export interface Scrape extends Omit<Status, 'services'> {
  services: Service[];
  flowsRunning: boolean;
  role: LeadershipStatus['role'];
  /** For each service on each host, the usage of its instances there. */
  usages: { service: string; host: string; each: (Usage | undefined)[] }[];
  /** In bytes. */
  storeSize: number;
}

interface GaugeRule extends Omit<Metric, 'type'> {
  read(scrape: Scrape): Reading[];
}

type Value = Reading[1];
const HOST_STATES = Object.keys({ connecting: 0, up: 0, unreachable: 0 } satisfies Record<HostState, 0>);

function ofFleet(name: string, help: string, value: (scrape: Scrape) => Value): GaugeRule {
  return { name, help, labels: [], read: (scrape) => [[[], value(scrape)]] };
}

function perService(name: string, help: string, value: (service: Service) => Value): GaugeRule {
  const read = ({ services }: Scrape): Reading[] => services.map((service) => [[service.name], value(service)]);
  return { name: `service_${name}`, help, labels: ['service'], read };
}

/** Returns the forecast over all sites. */
function forecastOf(service: Service): Value {
  const forecasts = (service.sites ?? [service]).flatMap(({ decision }) => decision?.forecast ?? []);
  return forecasts.length > 0 ? sum(forecasts) : undefined;
}

/** No series in a fleet without sites. */
function perSite(name: string, help: string, value: (site: ServiceAtSite) => Value): GaugeRule {
  const read = ({ services }: Scrape): Reading[] =>
    services.flatMap(({ name, sites = [] }) => sites.map((at): Reading => [[name, at.site], value(at)]));
  return { name: `site_${name}`, help, labels: ['service', 'site'], read };
}

function perHost(name: string, help: string, value: (host: Status['hosts'][number]) => Value): GaugeRule {
  const read = ({ hosts }: Scrape): Reading[] => hosts.map((host) => [[host.name], value(host)]);
  return { name: `host_${name}`, help, labels: ['host'], read };
}

/** Undefined if none of them has the figure. */
function totalOf(usages: readonly (Usage | undefined)[], field: keyof Usage): number | undefined {
  let total: number | undefined;
  for (const usage of usages) {
    const value = usage?.[field];
    if (typeof value === 'number') total = (total ?? 0) + value;
  }
  return total;
}

/** Never by instance: every start has a new ID, so scaling would make series without end. */
function ofInstances(name: string, help: string, field: keyof Usage): GaugeRule {
  const read = ({ usages }: Scrape): Reading[] =>
    usages.map(({ service, host, each }) => [[service, host], totalOf(each, field)]);
  const labels = ['service', 'host'];
  return { name: `instances_${name}`, help: `${help}, by a service's instances on a host.`, labels, read };
}

/** A series for every possible state, with how many of `present` are in it. */
function byState(labels: string[], states: readonly string[], present: readonly { state: string }[]): Reading[] {
  return states.map((each) => [[...labels, each], present.filter(({ state }) => state === each).length]);
}

const ROLES = leadershipStatusSchema.shape.role.options;
const FOLLOWER_STATES = followerStatusSchema.shape.state.options;
const INSTANCE_STATES = instanceSchema.shape.state.options;
const PROBLEM_KINDS = problemSchema.shape.kind.options;
const SEVERITIES = problemSchema.shape.severity.options;

function problemReadings({ problems }: Scrape): Reading[] {
  return PROBLEM_KINDS.flatMap((kind) => {
    const present = problems.filter((problem) => problem.kind === kind).map(({ severity }) => ({ state: severity }));
    return byState([kind], SEVERITIES, present);
  });
}

const RULES: GaugeRule[] = [
  {
    name: 'problems',
    help: 'Problems of each kind and severity that this orchestrator sees. GET /api/v1/problems lists them.',
    labels: ['kind', 'severity'],
    read: problemReadings,
  },
  ofFleet(
    'flows_running',
    '1 while Node-RED runs the flows. At 0, nothing scales.',
    ({ flowsRunning }) => flowsRunning,
  ),
  {
    name: 'role',
    help: '1 for this orchestrator’s role: leader, standby or stalled. Without etcd, it leads.',
    labels: ['role'],
    read: ({ role }) => byState([], ROLES, [{ state: role }]),
  },
  ofFleet(
    'leader_epoch',
    'With etcd, the leader’s epoch, which rises with each election.',
    ({ leadership }) => leadership?.epoch,
  ),
  ofFleet(
    'orchestrators',
    'With etcd, the orchestrators that hold a lease.',
    ({ leadership }) => leadership?.orchestrators.length,
  ),
  ofFleet(
    'name_servers',
    'This orchestrator’s name servers that are listening.',
    ({ nameServers }) => nameServers.length,
  ),
  {
    name: 'follower_state',
    help: '1 for the state of each name server in another process: live, silent or stopped.',
    labels: ['name', 'kind', 'state'],
    read: ({ followers = [] }) => followers.flatMap((each) => byState([each.name, each.kind], FOLLOWER_STATES, [each])),
  },
  ofFleet('interval_seconds', 'The length of an interval.', ({ interval }) => interval),
  ofFleet('store_bytes', 'The size of the store.', ({ storeSize }) => storeSize),

  perService(
    'demand',
    'Demand in the last interval, in millicores for CPU; absent after a gap.',
    ({ counts }) => counts?.demand,
  ),
  perService('forecast', 'The forecast behind the last decision.', forecastOf),
  perService('desired_instances', 'Instances that the service should have.', ({ desired }) => desired),
  perService('stale', '1 while counts have stopped arriving.', ({ stale }) => stale),
  perService('revision', 'The revision that is applied.', ({ revision }) => revision),
  perService(
    'certificate_expiry_timestamp_seconds',
    'When the service’s certificate expires.',
    ({ certificate }) => certificate?.serving && certificate.serving.notAfter / 1000,
  ),
  perService(
    'certificate_problem',
    '1 while the service’s certificate has a problem that needs the owner.',
    ({ certificate }) => certificate && certificateTrouble(certificate) !== undefined,
  ),
  {
    name: 'service_instances',
    help: 'Instances in each state. An unready one misses its probes, and an unknown one is on an unreachable host.',
    labels: ['service', 'state'],
    read: ({ services }) => services.flatMap(({ name, instances }) => byState([name], INSTANCE_STATES, instances)),
  },

  perSite('demand', 'Demand of the site’s clients in the last interval.', ({ counts }) => counts?.demand),
  perSite('desired_instances', 'Instances that the site’s hosts should run.', ({ desired }) => desired),
  perSite('ready_instances', 'Instances that are ready at the site.', ({ ready }) => ready),
  perSite(
    'spill_ratio',
    'The share of the site’s clients that are sent elsewhere.',
    (at) => 1 - shareAt(at.servedBy, at.site),
  ),

  {
    name: 'hosts',
    help: 'Hosts in each state: connecting, up or unreachable.',
    labels: ['state'],
    read: ({ hosts }) => byState([], HOST_STATES, hosts),
  },
  perHost('up', '1 while the host’s agent answers.', ({ state }) => state === 'up'),
  perHost('instances', 'Instances on the host.', ({ instances }) => instances),
  perHost('cpu_capacity_cores', 'Cores that the host has.', ({ info }) => info?.cpus),
  perHost('memory_capacity_bytes', 'Memory that the host has.', ({ info }) => info?.memory),
  perHost('cpu_cores', 'Cores in use.', ({ state, usage }) => (state === 'up' ? usage?.cpu : undefined)),
  perHost('memory_bytes', 'Memory in use.', ({ state, usage }) => (state === 'up' ? usage?.memory : undefined)),

  ofInstances('cpu_cores', 'Cores in use', 'cpu'),
  ofInstances('memory_bytes', 'Memory in use', 'memory'),
  ofInstances('received_bytes_per_second', 'Traffic received', 'received'),
  ofInstances('sent_bytes_per_second', 'Traffic sent', 'sent'),
];

export const GAUGES: (GaugeRule & Metric)[] = RULES.map((rule) => ({ ...rule, type: 'gauge' }));
