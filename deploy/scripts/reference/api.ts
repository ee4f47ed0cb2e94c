import type ts from 'typescript';
import { DOCUMENTS, NAMED, permissionOf, ROUTE_GROUPS, type Route } from '../../../fleet/api/index.ts';
import { AGENT_ROUTES, type AgentRoute } from '../../../lib/model/agent-routes.ts';
import { AGENT_API, agentEventSchema } from '../../../lib/model/agent-wire.ts';
import { API } from '../../../lib/model/api-wire.ts';
import { errorResponse } from '../../../lib/model/error-wire.ts';
import { EdgetideError, ERROR_KINDS } from '../../../lib/model/errors.ts';
import { commentOn, declarationOf, membersOf } from './doc-comments.ts';
import { page, table } from './markdown.ts';
import { metricsPage } from './metrics.ts';
import { jsonOf, outline, shape } from './shapes.ts';

const CALLERS = { anyone: 'any orchestrator', fleet: 'any orchestrator of its fleet', leader: 'its leader' };

const heading = (method: string, path: string): string =>
  `#### \`${method.toUpperCase()} ${path.replace(/:(\w+)/, '{$1}')}\``;

function conventions(): string[] {
  const statuses = ERROR_KINDS.map((kind) => [
    `\`${kind}\``,
    `${errorResponse(new EdgetideError(kind, '', '')).status}`,
  ]);
  return [
    'The orchestrator and the agent each have an API that takes and gives JSON. In the outlines below, `?` marks a field that may be absent, and a capitalized name is one of the [shared types](#shared-types).',
    '## Errors',
    'A failure has a 4xx or 5xx status and the body `{"error": {"kind", "problem", "remedy"}}`. An unexpected failure has the status 500 and the kind `unavailable`. A request that the login refuses may get another body.',
    table(['`kind`', 'Status'], statuses),
  ];
}

function routeBlocks(route: Omit<Route, 'id' | 'handle' | 'answer'> & Partial<Pick<Route, 'answer'>>): string[] {
  const { method, path, summary, details, query, body, answer } = route;
  if (!summary) throw new Error(`${method} ${path} needs a summary.`);
  // A query is shown as it is once read, but its input says which parameters may be left out.
  const parameters = query && { ...jsonOf(query, 'output'), required: jsonOf(query).required };
  return [
    heading(method, path),
    `${summary}. Permission: \`${permissionOf(route)}\`.`,
    details?.join('\n') ?? '',
    parameters ? shape('Query', parameters) : '',
    body ? shape('Body', jsonOf(body)) : '',
    answer ? shape('Answer', jsonOf(answer)) : '',
  ];
}

function orchestrator(): string[] {
  return [
    '## The orchestrator',
    '### Authentication and limits',
    commentOn(declarationOf('fleet/api/mount.ts', 'mountApi')),
    '### On a standby',
    commentOn(declarationOf('fleet/api/route.ts', 'answer')),
    ...Object.entries(ROUTE_GROUPS).flatMap(([title, routes]) => [
      `### ${title}`,
      ...routes.flatMap((route) => routeBlocks({ ...route, path: API + route.path })),
    ]),
    '### Metrics and OpenAPI',
    ...DOCUMENTS.flatMap((document) => routeBlocks({ ...document, method: 'get' })),
    '### Shared types',
    '`Service` has the fields of a [service file](service-file.md).',
    ...Object.entries(NAMED)
      .filter(([name]) => name !== 'Service' && name !== 'Failure')
      .map(([name, schema]) => shape(`**${name}**`, { ...jsonOf(schema), title: undefined })),
  ];
}

function agent(): string[] {
  const routes = declarationOf('lib/model/agent-routes.ts', 'AGENT_ROUTES');
  const events = declarationOf('lib/model/agent-wire.ts', 'agentEventSchema');
  const commentAt = (list: ts.Node, at: number): string => commentOn(membersOf(list)[at] as ts.Node);
  return [
    '## The agent',
    commentOn(routes),
    '### The agent’s routes',
    ...Object.values<AgentRoute>(AGENT_ROUTES).flatMap(({ method, path, from, body, answer, status = 200 }, at) => [
      heading(method, AGENT_API + path),
      commentAt(routes, at),
      `The agent takes this from ${CALLERS[from]}, and answers ${status}.`,
      body && outline(jsonOf(body[1])) ? shape('Body', jsonOf(body[1])) : '',
      answer ? shape('Answer', jsonOf(answer)) : '',
    ]),
    '### The agent’s events',
    commentOn(events),
    ...agentEventSchema.options.flatMap((event, at) => [
      `#### \`${event.shape.type.value}\``,
      commentAt(events, at),
      shape('Fields', jsonOf(event)),
    ]),
  ];
}

export async function apiFiles(): Promise<Record<string, string>> {
  const api = page('HTTP APIs', 'fleet/api/, lib/model/agent-*.ts and dns-lb/follow/wire.ts', [
    ...conventions(),
    ...orchestrator(),
    ...agent(),
    '## The name server protocol',
    commentOn(declarationOf('dns-lb/follow/wire.ts', 'FEED_FORMAT')),
  ]);
  return { 'api.md': api, 'metrics.md': metricsPage() };
}
