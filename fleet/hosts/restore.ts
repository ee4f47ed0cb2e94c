import type { AgentEvent } from '../../lib/model/agent-wire.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { type HostEntry, isSpared, provenanceOf, type State, type Store, setProvenance } from '../state/index.ts';
import type { Links } from './links.ts';

const MOST_NAMED = 5;

/** The instances that run, and that a restored store did not know. */
function sparedInstances({ instances, store }: State): Instance[] {
  return sparingHosts(store).flatMap((host) => instances.onHost(host.name).filter((each) => isSpared(each, host)));
}

/** What `status` says until the owner has confirmed a restore. */
function restoreWarnings(state: State): string[] {
  const { store } = state;
  const backupOf = provenanceOf(store)?.backupOf;
  if (!backupOf && sparingHosts(store).length === 0) return [];
  const origin = backupOf ? `was restored from a backup of ${backupOf}` : 'may be older than what its hosts run';
  const ids = sparedInstances(state).map(({ id }) => id);
  const rest = ids.length > MOST_NAMED ? ` and ${ids.length - MOST_NAMED} more` : '';
  const kept =
    ids.length > 0
      ? `It removes no instance that it did not know (${ids.slice(0, MOST_NAMED).join(', ')}${rest}), so scale-downs, releases and drains may wait. ` +
        'Apply the services that have changed since, and then'
      : 'Then';
  return [
    `This fleet’s store ${origin}. Tokens and logins that were revoked since may be back: check \`edgetide token ls\` and \`edgetide login ls\`. ${kept} run \`edgetide confirm-restore\`.`,
  ];
}

/** Lets the scheduler remove what it does not want. Returns the instances that were spared until now. */
export async function confirmRestore(state: State, links: Links): Promise<Instance[]> {
  const { store, leadership } = state;
  leadership.require();
  const spared = sparedInstances(state);
  for (const { name } of sparingHosts(store)) await links.spare(name, () => undefined);
  const provenance = provenanceOf(store);
  if (provenance?.backupOf) store.writeNow(() => setProvenance(store, { file: provenance.file }));
  return spared;
}

/** Keeps the list of a host's spared instances in step with what its agent says. */
function reviewSparing(state: State, links: Links, host: string, event: AgentEvent): void {
  const { store, leadership, events } = state;
  const spared = store.catalogue.hosts.get(host)?.spared;
  const except = spared && 'except' in spared && spared.except;

  // The first snapshot of a term fixes the list, so that what this leader starts is not spared.
  if (event.type === 'snapshot' && leadership.leads && except) {
    const only = event.instances.map(({ id }) => id).filter((id) => !except.includes(id));
    // Without etcd the store has its own note of a restore, and a directory that was only moved needs no confirming.
    const needsConfirming = only.length > 0 || store.mirror;
    links.spare(host, (current) => (current && needsConfirming ? { only } : undefined)).catch(events.fault);
  }
  // An agent that is ahead of the elected leader, and has no leader, shows that etcd has gone back in time.
  const isAhead =
    event.type === 'heartbeat' && event.unledMs && (event.epoch ?? 0) > (leadership.election.epoch ?? Infinity);
  if (isAhead && store.mirror && !except) links.spare(host, () => ({ except: [] })).catch(events.fault);
}

function sparingHosts({ catalogue }: Store): HostEntry[] {
  return [...catalogue.hosts.values()].filter(({ spared }) => spared);
}

/** Spares what a restored store did not know, and has `status` say so. */
export function watchRestore(state: State, links: Links): void {
  state.events.on('agent', (host, event) => reviewSparing(state, links, host, event));
  state.warnings.unshift(() => restoreWarnings(state));
}
