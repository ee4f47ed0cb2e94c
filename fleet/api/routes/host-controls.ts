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

interface HostControl extends Pick<Route, 'id' | 'summary' | 'details' | 'body' | 'answer'> {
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
    details: [
      'Up to four values of `everyMs` run side by side, and a fifth ends the one that was least recently asked for.',
      'For each, the agent keeps the newest 1,200 samples, with up to 50,000 readings of instances. It drops them 30',
      's after the last request.',
      '',
      'On a Xen host, `cpu` covers all domains with dom0, over the physical processors. It comes from `xentop`, which',
      'measures whole seconds, and a domain counts from the first full span of its life. `memory` is what dom0 uses',
      'and what the other domains hold.',
      '',
      'On other hosts, `cpu` comes from `/proc/stat`, which counts in steps of 10 ms. Reading the instances gets a',
      'thirtieth of the time, so many instances appear in only some of the samples.',
    ],
    call: 'sample',
    body: samplesRequestSchema,
    answer: hostSamplesSchema,
  }),
  relay({
    id: 'evictImages',
    summary: 'Remove images and their layers from a host, so that the next start downloads them',
    details: [
      'Each image is named by its digest, and is removed from Docker or from the unikernel cache. In Docker, its tags',
      'in the same repository go too. Layers that other images use stay, and `sharedBytes` estimates their size. An',
      'image is refused while an instance or another container uses it, or while a service pulls it ahead.',
    ],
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
    details: [
      'The agent needs `--allow-shaping`, root, `tc`, and a kernel with `ifb`, `sch_ingress`, `sch_tbf`, `cls_u32`',
      'and `act_mirred`.',
      '',
      '`repository` matches the addresses and ports of the `registries`, with ports 443 and 80 if none is given. It',
      'misses a proxy, and a redirect to another server such as Docker Hub’s. `clients` matches the instances’',
      'subnets on a routed host, and their services’ ports on a forwarded host. Other traffic, such as the',
      'orchestrator’s, is not limited. Neither are probes, except those of processes on loopback.',
      '',
      'The rate counts headers, so downloads reach about 95% of it. Each limit has a queue of 50 ms, or of 64 KiB if',
      'that is more.',
      '',
      'The limits end on request, after `seconds`, when the agent stops, or at its next start if it was killed. A',
      'request for the same links renews the limits or changes their rates, and disturbs no connection. A request',
      'that fails leaves no limits.',
      '',
      'The agent adds a `clsact` qdisc to each interface concerned, which diverts packets to its devices `et-ID-in`',
      'and `et-ID-out`. It leaves the root qdisc alone, and refuses an interface that already has a `clsact` or',
      '`ingress` qdisc.',
    ],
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
