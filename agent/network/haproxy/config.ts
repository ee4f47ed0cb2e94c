import type { PortKind, PortMode } from '../../../lib/model/ingress.ts';
import { FULL_WEIGHT } from '../../../lib/model/instance.ts';
import { hostAndPort } from '../../../lib/support/addresses.ts';
import { seesRequests } from '../forwarded-ports.ts';
import { QUEUE_TIMEOUT_MS } from '../rations.ts';
import { LOG_SETTINGS, RING_SETTINGS } from './request-log.ts';
import { backendsOf, homeOf, type PlacedPool, type PlacedServer, ROUTE, serversIn, twinOf } from './routes.ts';

export const AS_ROOT: boolean = process.getuid?.() === 0;
export const NOBODY = 65_534;

export const QUEUE_SOCKET = 'queue.sock';
/** How many of one service's clients may wait on a host. The next are refused after the time of one try. */
const MOST_WAITING = 1000;

/** Returns the service that a queue's server names in its TLS hello. */
export function serviceInHello(hello: Buffer): string | undefined {
  return /queue\.([a-z0-9-]+)\.edgetide/.exec(hello.toString('latin1'))?.[1];
}

/**
 * HAProxy sends GOAWAY to an HTTP/2 client only when its frontend is shut down, which cannot be undone. So there are
 * many identical frontends for HTTP/2, and new clients enter by the first that is still open.
 */
export const HTTP2_FRONTENDS = Array.from({ length: 32 }, (_, at) => `h2-${at}`);
export const TO_HTTP2 = 'to-h2';

export interface Frontend {
  /** `::` is every address of both families. */
  address: string;
  port: number;
  kind: PortKind;
}

/** The paths are relative to the folder that HAProxy runs in, which is also how its commands name them. */
export function filesOf(
  port: number,
): Record<'config' | 'socket' | 'routes' | 'keys' | 'certificates' | 'replaced', string> {
  const keys = `${port}.keys`;
  return {
    config: `${port}.cfg`,
    socket: `${port}.sock`,
    routes: `${port}.map`,
    keys,
    certificates: `${keys}/list`,
    replaced: `${port}.replaced`,
  };
}

const innerSocket = (port: number, frontend: string): string => `${port}.${frontend}.sock`;

export function innerSockets(port: number): string[] {
  return ['https', 'tls', ...HTTP2_FRONTENDS].map((frontend) => innerSocket(port, frontend));
}

export function serverSettings(server: PlacedServer): string {
  const { address, port, weight = FULL_WEIGHT, proxyProtocol, queues, mode, backend } = server;
  const common = `weight ${weight}${backend === homeOf(backend) ? ' backup' : ''}`;
  if (queues) {
    return `unix@${QUEUE_SOCKET} ssl verify none sni str(queue.${queues}.edgetide) ${common} maxconn ${MOST_WAITING}`;
  }
  return [
    address.includes(':') ? `ipv6@${address}:${port}` : hostAndPort(address, port),
    common,
    ...(proxyProtocol ? ['send-proxy-v2'] : []),
    // An instance drains until it has no connection, so those that HAProxy keeps for later requests must go soon.
    ...(seesRequests(mode) ? ['pool-purge-delay 1s'] : []),
  ].join(' ');
}

const PROXY_OPTIONS = [
  'balance roundrobin',
  // A client whose turn falls on an instance that has just died is passed to the next. The tries also set how long a
  // client waits in a queue, which is about a minute.
  'retries 30',
  'option redispatch 1',
  'timeout connect 2s',
  'timeout client 1h',
  'timeout server 1h',
  'timeout client-fin 2m',
  'option clitcpka',
];
// An instance that has just died refuses at once, so it always has room, and would use up the tries of a whole queue in
// milliseconds. HAProxy pauses for a second before a retry only where it has no two active servers, so these backends'
// servers are all backups.
const LEAST_BUSY = ['balance leastconn', 'option allbackups'];
const TCP = ['mode tcp', ...PROXY_OPTIONS];
const HTTP = ['mode http', ...PROXY_OPTIONS, 'timeout http-request 1m', 'timeout http-keep-alive 5m'];

function section(title: string, lines: readonly string[]): string[] {
  return [title, ...lines.map((line) => `  ${line}`)];
}

function routeIs(mode: PortMode): string {
  return `{ var(txn.route) -m beg ${mode}- }`;
}

/** The second rule leaves the first one's route if the name has none. */
function findRoute(rule: string, name: string, routes: string): string[] {
  return [`str(${ROUTE.anyName})`, name].map((key) => `${rule} set-var(txn.route) ${key},map(${routes})`);
}

/** Each request is routed by its own Host, since an HTTP/2 client may send several names down one connection. */
function requestRules(mode: 'http' | 'https', routes: string): string[] {
  const answer = (status: number, text: string): string =>
    `http-request return status ${status} content-type text/plain string "${text}\\n" hdr Connection close`;
  const toHttps = `location https://%[var(txn.host)]%[pathq] if { var(txn.route) -m str ${ROUTE.redirect} }`;
  return [
    ...LOG_SETTINGS,
    'http-request set-var(txn.host) req.fhdr(host),field(1,:),rtrim(.),lower',
    ...findRoute('http-request', 'var(txn.host)', routes),
    ...(mode === 'http' ? [`http-request redirect code 308 ${toHttps}`] : []),
    `${answer(404, 'No service here has that name.')} unless { var(txn.route) -m found }`,
    `${answer(421, 'That service is not on this connection.')} unless ${routeIs(mode)}`,
    'http-request del-header Forwarded',
    // A listener for both families sees an IPv4 client as ::ffff:192.0.2.1.
    'http-request set-header X-Forwarded-For %[src,regsub(^::ffff:,)]',
    `http-request set-header X-Forwarded-Proto ${mode}`,
    `http-response set-header Connection close if !{ status 101 } { var(txn.route),concat(${ROUTE.leaving}),map(${routes}) -m found }`,
    'use_backend %[var(txn.route)]',
  ];
}

/** The outer frontend reads the hello, and hands what is to be decrypted to an inner one. */
function tlsSections(port: number, bind: string, asRoot: boolean, backends: (mode: PortMode) => string[]): string[] {
  const { routes, certificates } = filesOf(port);
  const innerBind = (inner: string): string =>
    `bind unix@${innerSocket(port, inner)} mode 600${asRoot ? ` uid ${NOBODY}` : ''} accept-proxy` +
    ` ssl crt-list ${certificates} ssl-min-ver TLSv1.2`;
  const wayTo = (inner: string): string => `server _${inner} unix@${innerSocket(port, inner)} send-proxy-v2`;
  const [anyName = '', byName = ''] = findRoute('tcp-request content', 'req.ssl_sni,lower', routes);
  return [
    ...section('defaults', TCP),
    ...section('frontend clients', [
      bind,
      'tcp-request inspect-delay 5s',
      anyName,
      // It may not be TLS at all, and its server may speak first.
      `tcp-request content accept if ${routeIs('passthrough')} { str(${ROUTE.oneWay}),map(${routes}) -m found }`,
      `${byName} if { req.ssl_hello_type 1 }`,
      `use_backend ${TO_HTTP2} if ${routeIs('https')} { req.ssl_alpn -m str h2 }`,
      `use_backend to-https if ${routeIs('https')}`,
      `use_backend to-tls if ${routeIs('tls')}`,
      `use_backend %[var(txn.route)] if ${routeIs('passthrough')}`,
    ]),
    ...['https', 'tls'].flatMap((mode) => section(`backend to-${mode}`, [wayTo(mode)])),
    ...section(`backend ${TO_HTTP2}`, ['balance first', ...HTTP2_FRONTENDS.map(wayTo)]),
    ...section('frontend tls', [
      innerBind('tls'),
      ...findRoute('tcp-request content', 'ssl_fc_sni,lower', routes),
      `use_backend %[var(txn.route)] if ${routeIs('tls')}`,
    ]),
    ...backends('passthrough'),
    ...backends('tls'),
    ...section('defaults', HTTP),
    ...section('frontend https', [`${innerBind('https')} alpn h2,http/1.1`, ...requestRules('https', routes)]),
    ...HTTP2_FRONTENDS.flatMap((name) =>
      section(`frontend ${name}`, [
        `${innerBind(name)} alpn h2,http/1.1`,
        'stick-table type string len 253 size 20k expire 10s store conn_cur',
        'tcp-request session track-sc0 ssl_fc_sni,lower',
        ...requestRules('https', routes),
      ]),
    ),
    ...backends('https'),
  ];
}

/**
 * Only the instances' IDs in it come from a service file. Names and certificates are in files of their own, which
 * HAProxy's commands can change. So only another address or kind of port needs a new process.
 */
export function proxyConfig({ address, port, kind }: Frontend, asRoot: boolean, pools: readonly PlacedPool[]): string {
  const { socket, routes } = filesOf(port);
  const bind = `bind ${address.includes(':') ? 'ipv6' : 'ipv4'}@${address}:${port}${address === '::' ? ' v4v6' : ''}`;
  const servers = pools.flatMap(serversIn);
  const serverLines = (name: string): string[] =>
    servers
      .filter(({ backend }) => backend === name)
      .map((each) => `server ${each.id} ${serverSettings(each)}${each.takesNew ? '' : ' disabled'}`);
  const backends = (mode: PortMode): string[] =>
    backendsOf(mode).flatMap((name) => [
      ...section(`backend ${name}`, [
        ...LEAST_BUSY,
        ...(seesRequests(mode) ? [`timeout queue ${QUEUE_TIMEOUT_MS}`] : []),
        ...serverLines(name),
      ]),
      ...section(`backend ${twinOf(name)}`, serverLines(twinOf(name))),
    ]);
  const proxies = {
    tcp: () => [
      ...section('defaults', TCP),
      ...section('frontend clients', [bind, `use_backend %[str(${ROUTE.anyName}),map(${routes})]`]),
      ...backends('tcp'),
    ],
    http: () => [
      ...section('defaults', HTTP),
      ...section('frontend clients', [bind, ...requestRules('http', routes)]),
      ...backends('http'),
    ],
    tls: () => tlsSections(port, bind, asRoot, backends),
  };
  const global = section('global', [
    `stats socket unix@${socket} mode 600 level admin expose-fd listeners`,
    // Otherwise it would share the port, in silence, with another program that allows that.
    'noreuseport',
    ...(asRoot ? [`uid ${NOBODY}`, `gid ${NOBODY}`] : []),
    // A request's headers must fit one buffer, as must a certificate's chain.
    ...(kind === 'tcp' ? [] : ['tune.bufsize 32768']),
  ]);
  const ring = kind === 'tcp' ? [] : section(RING_SETTINGS.title, RING_SETTINGS.lines);
  return `${[...global, ...ring, ...proxies[kind]()].join('\n')}\n`;
}

/** Returns the part of a configuration that only a new process can change. */
export function withoutInstances(config: string): string {
  return config.replace(/^ {2}server [a-z0-9].*\n/gm, '');
}
