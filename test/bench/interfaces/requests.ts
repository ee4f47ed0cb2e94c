import { FEED_FORMAT } from '../../../dns-lb/follow/wire.ts';
import { DOCUMENTS } from '../../../fleet/api/openapi.ts';
import { ROUTES } from '../../../fleet/api/routes.ts';
import type { Client } from '../../../lib/client/client.ts';
import { API } from '../../../lib/model/api-wire.ts';
import { SESSION_PATH } from '../../../lib/model/session.ts';
import { CAPACITY } from '../fleet-size/catalogue.ts';
import { checkCovered, type LeftOut } from './coverage.ts';
import { DAYS, WATCHED } from './history.ts';
import { REPLAY_NODE, readyInstance, rollBack } from './preparations.ts';

/** What only the running fleet can say. */
export interface Surroundings {
  /** An agent that is not one of the fleet's hosts. */
  spare: { name: string; url: string; token: string };
  board: string;
}

export interface Request {
  id: string;
  /** The path's parameter. */
  name?: string;
  query?: string;
  body?: object;
  /** Tells it from another request to the same path. */
  note?: string;
  /** How long to wait for what it sets off later. */
  lingersMs?: number;
  /** Brings about what it needs, untimed. It may resolve to the path's parameter. */
  prepare?(client: Client): Promise<string | undefined>;
}

const MOUNTED = [
  ...ROUTES.map(({ id, method, path }) => ({ id, method, path: API + path })),
  ...DOCUMENTS.map(({ id, path }) => ({ id, method: 'get', path })),
  { id: 'getSession', method: 'get', path: `/${SESSION_PATH}` },
];

export const ROUTES_LEFT_OUT: LeftOut = {
  'it waits for a certificate authority': ['renewCertificate'],
  'they need volumes, which simulated agents lack': ['moveService', 'deleteVolumes'],
};

const BUILD = { runtime: 'process', command: ['true'] };
/** The service that each round adds, changes and deletes. */
export const ADDED = { name: 'added', port: 80, capacity: CAPACITY, use: 'a', builds: { a: BUILD, b: BUILD } };
export const SEED_ROWS: number[] = Array.from({ length: 60 }, (_, row) => row);
export const ZONE_FILE = 'notes 300 IN TXT "imported"\n';

/** The dashboard's ranges of an hour and more, in seconds, and all of the history. */
const RANGES = [1, 6, 24, 7 * 24, 30 * 24, DAYS * 24].map((hours) => `last=${hours * 3600}`);

/** The reads, with each query that a page of the dashboard makes. */
function reads({ board }: Surroundings): Request[] {
  const lists = ['Problems', 'Services', 'DeletedServices', 'Images', 'Volumes', 'Boards', 'Hosts', 'Profiles'];
  const moreLists = ['Sites', 'Secrets', 'Certificates', 'Records', 'NameServers'];
  return [
    { id: 'getStatus' },
    { id: 'getStatus', query: 'hostsOnly=true' },
    ...[0, 25].map((limit) => ({ id: 'getStatus', query: `limit=${limit}&service=${WATCHED}` })),
    { id: 'getStatus', query: 'limit=25&find=s1' },
    ...['', 's1'].map((find) => ({ id: 'getFleet', query: `find=${find}&limit=25` })),
    ...[...lists, ...moreLists].map((what) => ({ id: `list${what}` })),
    { id: 'listHosts', query: 'instancesOf=host0' },
    { id: 'getBoard', name: board },
    ...['getService', 'getRevisions', 'getHistory'].map((id) => ({ id, name: WATCHED })),
    ...['', ...RANGES].flatMap((range) => [
      { id: 'getSeries', name: WATCHED, query: range },
      { id: 'getResponses', name: WATCHED, query: range },
      { id: 'getTimeline', name: WATCHED, query: range },
      { id: 'getTimeline', name: WATCHED, query: `${range}${range && '&'}all=true` },
    ]),
    ...['getSession', 'getMetrics', 'getOpenApi'].map((id) => ({ id })),
  ];
}

/** The changes, in an order that leaves the fleet as it was. */
function changes({ spare }: Surroundings): Request[] {
  const { name } = ADDED;
  const follower = { name: 'extra', kind: 'dns', format: FEED_FORMAT, run: 'only' };
  const listeners = [{ zone: 'edge.test', address: '127.0.0.1', port: 5353, ttl: 5 }];
  return [
    { id: 'applyService', name, body: ADDED, note: 'new' },
    { id: 'applyService', name, body: { ...ADDED, capacity: CAPACITY + 1 }, note: 'changed' },
    { id: 'scaleService', name, body: { count: 2 } },
    { id: 'holdService', name, body: { kind: 'pinned', count: 1 } },
    { id: 'getLogs', prepare: (client) => readyInstance(client, name) },
    { id: 'restoreService', name, prepare: (client) => rollBack(client, name) },
    { id: 'resumeService', name },
    { id: 'swapService', name, body: { build: 'b' } },
    { id: 'seedHistory', name, body: { interval: 60, demand: SEED_ROWS }, note: 'an hour' },
    { id: 'deleteService', name },
    { id: 'startReplay', name: REPLAY_NODE, body: { service: WATCHED }, note: 'all of a history' },
    { id: 'stopReplay', name: REPLAY_NODE },
    { id: 'makeTunnelKey' },
    { id: 'addHost', query: 'force=true', body: spare, lingersMs: 50 },
    { id: 'labelHost', name: spare.name, body: { labels: { disk: 'ssd' } } },
    { id: 'sampleHost', name: spare.name, body: { everyMs: 1000 } },
    { id: 'evictImages', name: spare.name, body: { images: [] } },
    { id: 'shapeLinks', name: spare.name, body: { clients: { mbits: 10 }, seconds: 1 } },
    { id: 'unshapeLinks', name: spare.name },
    { id: 'drainHost', name: spare.name },
    { id: 'undrainHost', name: spare.name },
    { id: 'setSite', name: 'north', body: { networks: ['10.1.0.0/16'] } },
    { id: 'moveHost', name: spare.name, body: { site: 'north' } },
    { id: 'removeHost', name: spare.name, query: 'force=true' },
    { id: 'deleteSite', name: 'north' },
    { id: 'confirmRestore' },
    { id: 'setSecret', name: 'password', body: { text: 'unused' } },
    { id: 'deleteSecret', name: 'password' },
    { id: 'putRegistry', name: '127.0.0.1:1', body: { username: 'nobody', password: 'unused' } },
    { id: 'deleteRegistry', name: '127.0.0.1:1' },
    { id: 'addRecord', body: { name: 'notes', type: 'TXT', value: 'added' } },
    { id: 'importRecords', body: { text: ZONE_FILE } },
    { id: 'deleteRecords', name: 'notes', query: 'type=TXT' },
    { id: 'syncNameServer', body: { ...follower, listeners }, note: 'the whole table' },
    { id: 'reportLookups', body: { ...follower, recent: [], wanted: [] } },
    { id: 'syncNameServer', body: { ...follower, listeners, goodbye: [] }, note: 'a goodbye' },
    { id: 'forgetNameServer', name: follower.name },
  ];
}

/** One round's requests. It throws if a route is neither among them nor left out. */
export function requestsOf(surroundings: Surroundings): Request[] {
  const requests = [...reads(surroundings), ...changes(surroundings)];
  const idOf = ({ id }: { id: string }): string => id;
  checkCovered(MOUNTED.map(idOf), requests.map(idOf), ROUTES_LEFT_OUT);
  return requests;
}

/** `path` is relative to the editor's URL, and `title` is the same in every fleet. */
export function addressOf({ id, name = '', query, note }: Request): { method: string; path: string; title: string } {
  const route = MOUNTED.find((each) => each.id === id);
  if (!route) throw new Error(`There is no route ${id}.`);
  const [method, search] = [route.method.toUpperCase(), query ? `?${query}` : ''];
  const path = `.${route.path.replace(/:\w+/, encodeURIComponent(name))}${search}`;
  return { method, path, title: `${method} ${route.path}${search}${note ? ` (${note})` : ''}` };
}
