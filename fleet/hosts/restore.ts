import type { AgentEvent } from '../../lib/model/agent-wire.ts';
import { messageOf } from '../../lib/model/errors.ts';
import type { Instance } from '../../lib/model/instance.ts';
import type { Fleet } from '../index.ts';
import { provenanceOf, setProvenance } from '../state/provenance.ts';
import type { HostEntry } from '../state/catalogue.ts';

const MOST_NAMED = 5;

/** The instances that run, and that a restored store did not know. */
export function sparedInstances({ book, store }: Fleet): Instance[] {
  return markedHosts(store).flatMap(({ name }) => book.onHost(name).filter((instance) => book.isSpared(instance)));
}

/** What `status` says until the owner has confirmed a restore. */
export function restoreWarnings(fleet: Fleet): string[] {
  const { store } = fleet;
  const backupOf = provenanceOf(store)?.backupOf;
  if (!backupOf && markedHosts(store).length === 0) return [];
  const origin = backupOf ? `was restored from a backup of ${backupOf}` : 'may be older than what its hosts run';
  const ids = sparedInstances(fleet).map(({ id }) => id);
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
export async function confirmRestore(fleet: Fleet): Promise<Instance[]> {
  const { store, hosts, leadership } = fleet;
  leadership.require();
  const spared = sparedInstances(fleet);
  for (const { name } of markedHosts(store)) await hosts.spare(name, () => undefined);
  const provenance = provenanceOf(store);
  if (provenance?.backupOf) store.writeNow(() => setProvenance(store, { file: provenance.file }));
  return spared;
}

/** Keeps a host's mark in step with what its agent says. */
export function reviewSparing(fleet: Fleet, host: string, event: AgentEvent): void {
  const { store, hosts, leadership } = fleet;
  const spared = store.catalogue.hosts.get(host)?.spared;
  const change = (next: (current: HostEntry['spared']) => HostEntry['spared']): void =>
    void hosts.spare(host, next).catch((error: unknown) => fleet.reportFault(messageOf(error)));

  // The first snapshot of a term fixes the list, so that what this leader starts is not spared.
  if (event.type === 'snapshot' && leadership.leads && spared && 'except' in spared) {
    const only = event.instances.map(({ id }) => id).filter((id) => !spared.except.includes(id));
    // Without etcd the store has its own note of a restore, and a directory that was only moved needs no confirming.
    change((current) => (current && (only.length > 0 || store.mirror) ? { only } : undefined));
  }
  // An agent that is ahead of the elected leader, and has no leader, shows that etcd has gone back in time.
  const isAhead =
    event.type === 'heartbeat' && event.unledMs && (event.epoch ?? 0) > (leadership.election.epoch ?? Infinity);
  if (isAhead && store.mirror && !(spared && 'except' in spared)) change(() => ({ except: [] }));
}

function markedHosts({ catalogue }: Fleet['store']): HostEntry[] {
  return [...catalogue.hosts.values()].filter(({ spared }) => spared);
}
