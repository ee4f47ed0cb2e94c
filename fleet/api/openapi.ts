import { z } from 'zod';
import * as answers from '../../lib/model/api-answers.ts';
import { API } from '../../lib/model/api-wire.ts';
import { decisionSchema } from '../../lib/model/decision.ts';
import { sampleSchema } from '../../lib/model/demand.ts';
import { errorBodySchema } from '../../lib/model/error-wire.ts';
import { hostSchema } from '../../lib/model/host.ts';
import { deploySchema } from '../../lib/model/instance.ts';
import { serviceSchema } from '../../lib/model/service.ts';
import { packageVersion } from '../../lib/support/package-version.ts';
import type { AllModules } from './module.ts';
import { permissionOf, type Route } from './route.ts';
import { ROUTES } from './routes.ts';

interface DocumentRequest {
  /** Throws if none is running. */
  served(): AllModules;
  /** The path under which Node-RED's admin server is mounted, without a closing slash. */
  prefix: string;
  flowTrouble: string | undefined;
}

/** A read whose format is somebody else's standard, and so has no schema here. */
export interface Document {
  id: string;
  /** From the admin server's root. */
  path: string;
  summary: string;
  mediaType: string;
  write(request: DocumentRequest): string | Promise<Buffer>;
}

const METRICS: Document = {
  id: 'getMetrics',
  path: '/metrics',
  summary: 'Figures of the fleet and of this process, for Prometheus',
  mediaType: 'text/plain; version=0.0.4',
  write: ({ served, flowTrouble }) => served().metrics.encoded(flowTrouble === undefined),
};

type Names = z.core.$ZodRegistry<{ id: string }>;

/** These become types of the same name in a generated client. The rest are named after their routes. */
export const NAMED: Record<string, z.ZodType> = {
  Decision: decisionSchema,
  Deploy: deploySchema,
  Deleted: answers.deletedSchema,
  Failure: errorBodySchema,
  Host: hostSchema,
  Instance: answers.instanceStatusSchema,
  Sample: sampleSchema,
  Service: serviceSchema,
  ServiceStatus: answers.serviceStatusSchema,
};

export const DOCUMENTS: readonly Document[] = [
  METRICS,
  {
    id: 'getOpenApi',
    path: `${API}/openapi.json`,
    summary: 'This API as OpenAPI 3.1, made from the schemas of the routes themselves',
    mediaType: 'application/json',
    write: ({ prefix }) => JSON.stringify(describeApi(prefix)),
  },
];

const schemaUri = (id: string): string => `#/components/schemas/${id}`;

/** OpenAPI 3.1, from the very tables that are mounted. */
function describeApi(prefix: string): object {
  const names: Names = z.registry();
  for (const [id, schema] of Object.entries(NAMED)) names.add(schema, { id });

  const paths: Record<string, object> = {};
  for (const route of ROUTES) {
    const path = API + route.path.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [route.method]: operation(route, names) };
  }
  for (const { id, path, summary, mediaType } of DOCUMENTS) {
    paths[path] = { get: outline({ id, summary, method: 'get' }, { [mediaType]: {} }) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Edgetide', version: packageVersion(), license: { name: 'Apache-2.0', identifier: 'Apache-2.0' } },
    servers: [{ url: prefix || '/' }],
    paths,
    components: { schemas: components(names), securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
  };
}

function outline(route: Pick<Route, 'summary' | 'method'> & { id: string }, content: object): object {
  return {
    operationId: route.id,
    summary: route.summary,
    security: [{ token: [permissionOf(route)] }],
    responses: {
      200: { description: 'Done', content },
      401: { description: 'A login is set, and the token is missing or lacks the permission' },
      default: { description: 'The cause of a failure, and its remedy', content: json('Failure') },
    },
  };
}

function operation(route: Route, names: Names): object {
  const contentOf = (schema: z.ZodType, role: string): object => {
    const id = names.get(schema)?.id ?? route.id.replace(/^./, (first) => first.toUpperCase()) + role;
    names.add(schema, { id });
    return json(id);
  };
  return {
    ...outline(route, contentOf(route.answer, 'Answer')),
    description: route.details?.join('\n'),
    parameters: parameters(route),
    requestBody: route.body && { required: true, content: contentOf(route.body, 'Body') },
  };
}

function parameters({ path, query }: Route): object[] {
  const inPath = [...path.matchAll(/:(\w+)/g)].map(([, name]) => ({
    name,
    in: 'path',
    required: true,
    schema: { type: 'string' },
  }));
  // As they are once read: a number or a boolean, not the text that carries it.
  const fields = query ? z.toJSONSchema(query, { io: 'output' }).properties : undefined;
  const inQuery = Object.entries(fields ?? {}).map(([name, schema]) => {
    return { name, in: 'query', required: !query?.shape[name].safeParse(undefined).success, schema };
  });
  return [...inPath, ...inQuery];
}

function json(id: string): object {
  return { 'application/json': { schema: { $ref: schemaUri(id) } } };
}

function components(names: Names): object {
  // As input, a field with a default is optional, and an answer may gain fields without breaking a client.
  const { schemas } = z.toJSONSchema(names, { io: 'input', uri: schemaUri });
  return Object.fromEntries(Object.entries(schemas).map(([id, { $id, $schema, ...schema }]) => [id, schema]));
}
