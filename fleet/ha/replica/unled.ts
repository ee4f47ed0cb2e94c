import { EdgetideError } from '../../../lib/model/errors.ts';
import { LEADER, readBallot } from '../etcd/ballot.ts';
import type { Etcd, Operation } from '../etcd/client.ts';
import { HEAD, MARKER } from './layout.ts';
import { type RawSnapshot, unchanged } from './snapshot.ts';

/** For a command that works on etcd from outside. It lands only if etcd is still as `found`, and has no leader. */
export async function changeWhileNoneLeads(client: Etcd, found: RawSnapshot, operations: Operation[]): Promise<void> {
  const guards = [unchanged(LEADER, undefined), unchanged(HEAD, found.head), unchanged(MARKER, found.markerText)];
  const { succeeded, entries } = await client.transact({ guards, operations, otherwise: [{ get: LEADER }] });
  if (succeeded) return;
  const name = readBallot(entries).leader.claim?.name;
  const problem = name ? `The orchestrator ${name} leads the fleet in etcd.` : 'The fleet in etcd has just changed.';
  const remedy = 'Stop every orchestrator, and run the command again. One that was killed leads until its lease ends.';
  throw new EdgetideError('conflict', problem, remedy);
}
