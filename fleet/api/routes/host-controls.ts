import { ENDPOINTS } from '../../../lib/model/endpoints.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Evicted } from '../../../lib/model/host-controls.ts';
import {
  evictedSchema,
  evictionRequestSchema,
  hostSamplesSchema,
  parseControl,
  samplesRequestSchema,
  shapedSchema,
  shapingRequestSchema,
} from '../../../lib/model/host-controls.ts';
import { validate } from '../../../lib/model/validate.ts';
import { FOREIGN_ANSWER } from '../../hosts/index.ts';
import type { State } from '../../state/index.ts';
import type { Route } from '../route.ts';

interface HostControl extends Pick<Route, 'id' | 'summary' | 'body' | 'answer'> {
  /** What an older agent is too old to do. */
  ability: string;
  /** For what the fleet must know of the outcome. */
  note?(state: State, host: string, answer: unknown): void;
}

/** The agent does the work, and holds whatever state there is. */
function relay({ ability, note, ...entry }: HostControl): Route {
  const [method, path] = ENDPOINTS[entry.id];
  // The agent has it under the last part of the same path.
  const resource = path.slice(path.lastIndexOf('/') + 1);
  return {
    ...entry,
    method,
    path,
    async handle({ state, hosts, name, body }) {
      const request = { method: method.toUpperCase(), body: entry.body && parseControl(entry.body, body) };
      const agent = hosts.links.client(state.hosts.named(name).name);
      const answer = await agent?.control(resource, request).catch((error: unknown) => {
        if (!(error instanceof EdgetideError)) throw error;
        if (error.kind !== 'not-found') throw new EdgetideError(error.kind, `${name}: ${error.problem}`, error.remedy);
        const problem = `The agent on ${name} is too old to ${ability}.`;
        throw new EdgetideError('conflict', problem, 'Upgrade it with `edgetide host add`.');
      });
      const checked = validate(entry.answer, answer, FOREIGN_ANSWER);
      note?.(state, name, checked);
      return checked;
    },
  };
}

export const HOST_CONTROL_ROUTES: Route[] = [
  relay({
    id: 'sampleHost',
    summary: 'Have a host sample its processors and memory for the next 30 s, and get the samples so far',
    ability: 'take samples',
    body: samplesRequestSchema,
    answer: hostSamplesSchema,
  }),
  relay({
    id: 'evictImages',
    summary: 'Remove images and their layers from a host, so that the next start downloads them',
    ability: 'evict images',
    body: evictionRequestSchema,
    answer: evictedSchema,
    note({ hostNotes }, host, { evicted }: Evicted) {
      for (const image of evicted) hostNotes.lacks(host, image);
    },
  }),
  relay({
    id: 'shapeLinks',
    summary: 'Limit a host’s links to registries and to clients, for a time',
    ability: 'shape links',
    body: shapingRequestSchema,
    answer: shapedSchema,
  }),
  relay({
    id: 'unshapeLinks',
    summary: 'Lift the limits on a host’s links',
    ability: 'shape links',
    answer: shapedSchema,
  }),
];
