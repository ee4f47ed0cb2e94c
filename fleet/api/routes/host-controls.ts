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
  /** The agent's route. */
  call: 'sample' | 'evict' | 'shape' | 'unshape';
  /** Records what the fleet must know of the outcome. */
  note?(state: State, host: string, answer: unknown): void;
}

/** The agent does the work, and holds whatever state there is. */
function relay({ call, note, ...entry }: HostControl): Route {
  const [method, path] = ENDPOINTS[entry.id];

  return {
    ...entry,
    method,
    path,
    async handle({ state, hosts, name, body }) {
      const request = entry.body && parseControl(entry.body, body);
      const agent = hosts.links.client(state.hosts.named(name).name);
      const answer = await agent?.call(call, request as never).catch((error: unknown) => {
        if (!(error instanceof EdgetideError)) throw error;
        throw new EdgetideError(error.kind, `${name}: ${error.problem}`, error.remedy);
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
    call: 'sample',
    body: samplesRequestSchema,
    answer: hostSamplesSchema,
  }),
  relay({
    id: 'evictImages',
    summary: 'Remove images and their layers from a host, so that the next start downloads them',
    call: 'evict',
    body: evictionRequestSchema,
    answer: evictedSchema,
    note({ hostNotes }, host, { evicted }: Evicted) {
      for (const image of evicted) hostNotes.lacks(host, image);
    },
  }),
  relay({
    id: 'shapeLinks',
    summary: 'Limit a host’s links to registries and to clients, for a time',
    call: 'shape',
    body: shapingRequestSchema,
    answer: shapedSchema,
  }),
  relay({
    id: 'unshapeLinks',
    summary: 'Lift the limits on a host’s links',
    call: 'unshape',
    answer: shapedSchema,
  }),
];
