import { z } from 'zod';
import { appliedSchema, historySchema } from '../../../lib/model/api-answers.ts';
import { countSchema, decisionSchema, parseCount } from '../../../lib/model/decision.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { nameSchema } from '../../../lib/model/fields.ts';
import { heldSchema, holdRequestSchema, parseHoldRequest } from '../../../lib/model/hold.ts';
import { repositoryImagesSchema } from '../../../lib/model/image-list.ts';
import { DEFAULT_LOG_LINES } from '../../../lib/model/instance.ts';
import { type Revision, revisionsSchema } from '../../../lib/model/revision.ts';
import { parseSwapRequest, swappedSchema, swapRequestSchema } from '../../../lib/model/rollout.ts';
import { parseSeed, seededSchema, seedSchema } from '../../../lib/model/seed.ts';
import { checkServiceSize, parseService, serviceSchema } from '../../../lib/model/service.ts';
import { quote, validate } from '../../../lib/model/validate.ts';
import { moveRequestSchema, volumeInfoSchema } from '../../../lib/model/volume.ts';
import { seedHistory } from '../../demand/index.ts';
import { inForce } from '../../state/index.ts';
import { historyAt } from '../deleted-services.ts';
import { repositoryImages } from '../images.ts';
import { countParameter, deletion, type Route, route } from '../route.ts';
import { siteParameter } from './sites.ts';

const volumesSchema = z.array(volumeInfoSchema.pick({ source: true, host: true }));

function shownRevision({ service, revision, images }: Revision): Revision {
  return { service, revision, images };
}

export const SERVICE_ROUTES: Route[] = [
  route({
    id: 'getService',
    summary: 'A service, with defaults filled in',
    answer: serviceSchema,
    handle: ({ state, name }) => state.catalogue.service(name).service,
  }),
  route({
    id: 'applyService',
    summary: 'Add or change a service',
    details: [
      'The body has the fields of a service file, in up to 128 KiB. It may leave out `name`, but may not give another',
      'name than the path does.',
    ],
    body: serviceSchema,
    answer: appliedSchema,
    handle({ control, name, body }) {
      checkServiceSize(Buffer.byteLength(JSON.stringify(body)), 'The service');
      if ((body.name ?? name) !== name) {
        const problem = `The service is called ${quote(body.name)} in the body and ${quote(name)} in the path.`;
        throw new EdgetideError('invalid', problem, 'Use one name.');
      }
      return control.services.apply(parseService({ ...body, name }));
    },
  }),
  deletion('deleteService', 'Remove a service; its instances drain, and its history stays', ({ control, name }) =>
    control.services.remove(name),
  ),
  route({
    id: 'scaleService',
    summary: 'Set a service’s count of instances, until the flow next decides',
    details: ['The answer is the decision that was made. To keep a count, hold the service instead.'],
    body: z.object({
      count: countSchema,
      site: nameSchema.optional().describe('For its clients alone; over all sites if left out'),
    }),
    answer: decisionSchema,
    handle({ state, control, name, body }) {
      const count = parseCount(body.count);
      const site = validate(nameSchema.optional(), body.site, { name: 'The site', remedy: 'Give its name.' });
      return state.store.inTurn(() => control.scaling.scale(name, count, `A command asks for ${count}.`, site));
    },
  }),
  route({
    id: 'getHistory',
    answeredBy: 'elected',
    summary: 'A service’s newest samples, decisions and deploys, oldest first',
    details: [
      'A sample of an interval without a count has `demand: null`. Old decisions that changed nothing are folded into',
      'one, whose `repeats` and `since` say how many came before it and from when. A deploy’s `image` says whether',
      'the image was pulled, and its `pull`, `boot`, `probe` and `removal` are in milliseconds.',
    ],
    query: z.object({ limit: countParameter('How many of each', 100), site: siteParameter }),
    answer: historySchema,
    handle({ state, name, query }) {
      const { limit } = query;
      const subject = historyAt(state, name, query.site);
      const { history } = state.store;
      return {
        samples: history.samples(subject, limit),
        decisions: history.decisions(subject, limit),
        deploys: history.deploys(subject, limit),
      };
    },
  }),
  route({
    id: 'listServices',
    summary: 'Every service, by name, with defaults filled in',
    answer: z.object({ services: z.array(serviceSchema) }),
    handle({ state }) {
      const services = [...state.catalogue.services.values()].map(({ service }) => service);
      return { services: services.sort((a, b) => a.name.localeCompare(b.name)) };
    },
  }),
  route({
    id: 'listImages',
    summary: 'The images that services name, and those of the registries that a login or a service names',
    details: [
      'The orchestrator asks up to 10 registries. It never asks Docker Hub, which counts each look at a tag as a',
      'pull. Each registry has 8 s to give up to 200 images: the 20 highest tags of each repository, beginning with',
      'the repositories that services use. A registry that fails has a `problem` beside the images that it did give.',
    ],
    answer: repositoryImagesSchema,
    handle: ({ state }) => repositoryImages(state.catalogue),
  }),
  route({
    id: 'holdService',
    summary: 'Pin a service’s count, or pause automatic scaling at the count that it has',
    body: holdRequestSchema,
    answer: heldSchema,
    handle: ({ control, name, body }) => control.scaling.hold(name, parseHoldRequest(body)),
  }),
  route({
    id: 'resumeService',
    summary: 'Resume automatic scaling',
    answer: heldSchema,
    handle: ({ control, name }) => control.scaling.resume(name),
  }),
  route({
    id: 'swapService',
    summary: 'Begin to move a service to another of its builds',
    details: ['The progress is in the service’s `rollout` in the status.'],
    body: swapRequestSchema,
    answer: swappedSchema,
    handle: ({ control, name, body }) => control.services.swap(name, parseSwapRequest(body).build),
  }),
  route({
    id: 'getRevisions',
    summary: 'The definition of a service that runs, and the one that was rolled back, if any',
    answer: revisionsSchema,
    handle({ state, name }) {
      const stored = state.catalogue.service(name);
      const running = inForce(stored);
      return { running: shownRevision(running), failed: running === stored ? undefined : shownRevision(stored) };
    },
  }),
  route({
    id: 'restoreService',
    summary: 'After a rollback, store the definition that runs in place of the one that failed',
    details: [
      'Its images keep their digests, even if a tag has moved. Nothing restarts, unless one of its secrets has a new',
      'value, which is then rolled out. The answer is 409 if the service has not been rolled back.',
    ],
    answer: appliedSchema,
    handle: ({ control, name }) => control.services.restore(name),
  }),
  route({
    id: 'seedHistory',
    summary: 'Seed a service’s history with a trace, in place of its last seed; observed samples stay',
    details: ['The body may have up to 5 MB.'],
    body: seedSchema,
    answer: seededSchema,
    handle: ({ state, name, body }) => seedHistory(state, name, parseSeed(body)),
  }),
  route({
    id: 'getLogs',
    summary: 'The end of an instance’s output',
    query: z.object({ lines: countParameter('How many lines', DEFAULT_LOG_LINES) }),
    answer: z.object({ log: z.string() }),
    async handle({ state, hosts, name: id, query }) {
      const agent = hosts.links.client(state.instances.get(id)?.host ?? '');
      if (agent) return { log: await agent.logs(id, query.lines) };
      throw new EdgetideError('not-found', `There is no instance ${quote(id)}.`, 'List them with `edgetide status`.');
    },
  }),
  route({
    id: 'listVolumes',
    summary: 'What stateful services have written, and on which hosts',
    answer: z.object({ volumes: z.array(volumeInfoSchema) }),
    handle: ({ control }) => ({ volumes: control.volumes.list() }),
  }),
  route({
    id: 'moveService',
    summary: 'Begin to move a stateful service and its data to another host',
    details: ['The progress is in the service’s `stateful` in the status.'],
    body: moveRequestSchema,
    answer: z.object({ service: z.string(), host: z.string() }),
    async handle({ control, name, body }) {
      const request = validate(moveRequestSchema, body, { name: 'The move', remedy: 'Name the host to move to.' });
      await control.volumes.moves.begin(name, request);
      return { service: name, host: request.host };
    },
  }),
  route({
    id: 'deleteVolumes',
    summary: 'Delete the data that a service no longer uses',
    answer: z.object({
      deleted: volumesSchema,
      forgotten: volumesSchema.describe('Host paths, volumes on hosts outside the fleet, and those that were gone'),
    }),
    handle: ({ control, name }) => control.volumes.removeUnused(name),
  }),
];
