import { z } from 'zod';
import { hostViewSchema } from '../../../lib/model/api-answers.ts';
import { hostAccessSchema, hostSchema } from '../../../lib/model/host.ts';
import { labelChangesSchema } from '../../../lib/model/host-labels.ts';
import { profilesSchema } from '../../../lib/model/profile.ts';
import { confirmRestore } from '../../hosts/index.ts';
import { hostViews } from '../host-views.ts';
import { listProfiles } from '../profile-list.ts';
import { flagParameter, type Route, route } from '../route.ts';

const stopStateful = flagParameter('Go ahead though stateful services have their data there, and will be down');

export const HOST_ROUTES: Route[] = [
  route({
    id: 'listHosts',
    summary: 'Every host, with what runs on it',
    query: z.object({ instancesOf: z.string().optional().describe('The host whose instances are given in full') }),
    answer: z.object({ hosts: z.array(hostViewSchema) }),
    handle: (call) => ({ hosts: hostViews(call, call.query.instancesOf) }),
  }),
  route({
    id: 'addHost',
    answeredBy: 'elected',
    summary: 'Add a host whose agent is running',
    details: [
      '`url`, `token` and `fingerprint` are the agent’s. `ssh` lists each jump host and then the host itself, for an',
      'agent that is reached through a tunnel.',
    ],
    query: z.object({ force: flagParameter('Take over instances that this fleet did not start') }),
    body: hostAccessSchema,
    answer: hostSchema,
    handle: ({ hosts, body, query }) => hosts.links.add(body, query),
  }),
  route({
    id: 'makeTunnelKey',
    answeredBy: 'elected',
    // This route makes the key when first asked, and so turns a read-only user away before `host add` has touched the
    // host.
    summary: 'The public half of the SSH key with which the orchestrator opens tunnels',
    details: ['The first call makes the key.'],
    answer: z.object({ publicKey: z.string() }),
    handle: ({ hosts }) => ({ publicKey: hosts.links.publicKey }),
  }),
  drainRoute(true, {
    id: 'drainHost',
    summary: 'Move a host’s instances, and give it no new ones',
    details: ['A host that has a stateful service’s data is refused without `stopStateful`.'],
  }),
  drainRoute(false, { id: 'undrainHost', summary: 'Let a drained host take instances again' }),
  route({
    id: 'labelHost',
    summary: 'Set or remove some of a host’s labels',
    body: labelChangesSchema,
    answer: z.object({ name: z.string(), labels: z.record(z.string(), z.string()) }),
    handle: async ({ hosts, name, body }) => ({ name, labels: await hosts.links.relabel(name, body) }),
  }),
  route({
    id: 'removeHost',
    answeredBy: 'elected',
    summary: 'Move a host’s instances, then forget it',
    details: ['A host that has a stateful service’s data is refused without `stopStateful`.'],
    query: z.object({ force: flagParameter('Forget it at once'), stopStateful }),
    answer: z.object({ name: z.string(), leaving: z.boolean().describe('False once it is forgotten') }),
    async handle({ state, hosts, control, name, query }) {
      if (!query.stopStateful) control.volumes.checkNoneOn(state.hosts.named(name).name);
      await hosts.links.markLeaving(name, query.force);
      if (query.force) await hosts.links.forget(name);
      return { name, leaving: state.hosts.get(name) !== undefined };
    },
  }),
  route({
    id: 'confirmRestore',
    summary: 'Let a restored store remove the instances that it did not know',
    answer: z.object({ instances: z.array(z.string()).describe('The IDs of those that were spared until now') }),
    handle: async ({ state, hosts }) => ({ instances: (await confirmRestore(state, hosts.links)).map(({ id }) => id) }),
  }),
  route({
    id: 'listProfiles',
    summary: 'What each build was measured to cost on each kind of host, and how fast each host pulls',
    query: z.object({ service: z.string('must be given once').optional().describe('Only those of its builds') }),
    answer: profilesSchema,
    handle: ({ state, query }) => listProfiles(state, query.service),
  }),
];

function drainRoute(draining: boolean, entry: Pick<Route, 'id' | 'summary' | 'details'>): Route {
  return route({
    ...entry,
    query: z.object({ stopStateful }),
    answer: z.object({ name: z.string(), draining: z.boolean() }),
    async handle({ state, hosts, control, name, query }) {
      if (draining && !query.stopStateful) control.volumes.checkNoneOn(state.hosts.named(name).name);
      await hosts.links.setDraining(name, draining);
      return { name, draining };
    },
  });
}
