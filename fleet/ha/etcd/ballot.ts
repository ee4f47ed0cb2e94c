import { z } from 'zod';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { parseOrNothing } from '../../../lib/support/parse-json.ts';
import type { Entry } from './wire.ts';

export const ELECTION = 'election/';
/** Held by the leader's lease. */
export const LEADER = 'election/leader';
/** The highest epoch yet. It has no lease, so it outlives every leader. */
export const EPOCH = 'election/epoch';
/** Each is held by its orchestrator's lease. */
export const MEMBERS = 'election/members/';

/** A later version may add fields. It raises this only if this one must not take part. */
const FORMAT = 1;

const memberSchema = z.object({
  name: z.string(),
  url: z.string(),
  token: z.string(),
  certificate: z.string().optional(),
  flows: z.string().optional(),
  interval: z.number().optional(),
  handicap: z.string().optional(),
  /** Of its sealing key. It is empty if it has none, and absent in a version that cannot seal. */
  keyId: z.string().optional(),
});
/** What an orchestrator tells the others. `flows` is a hash of those that it runs; `handicap`, why it could not scale. */
export type Member = z.output<typeof memberSchema>;

const claimSchema = z.object({ name: z.string(), epoch: z.int(), lease: z.string() });
export type Claim = z.output<typeof claimSchema>;

/** The election's keys at one revision. A `revision` of 0 is that of a key that does not exist. */
export interface Ballot {
  leader: { claim?: Claim; revision: number };
  epoch: { highest: number; revision: number };
  members: { member: Member; entry: Entry }[];
}

export function written(record: Member | Claim | { epoch: number }): string {
  return JSON.stringify({ format: FORMAT, ...record });
}

export function readBallot(entries: readonly Entry[]): Ballot {
  const [leader, epoch] = [LEADER, EPOCH].map((wanted) => entries.find(({ key }) => key === wanted));
  return {
    leader: { claim: leader && read(claimSchema, leader), revision: leader?.modRevision ?? 0 },
    epoch: { highest: epoch ? read(z.object({ epoch: z.int() }), epoch).epoch : 0, revision: epoch?.modRevision ?? 0 },
    members: entries
      .filter(({ key }) => key.startsWith(MEMBERS))
      .map((entry) => ({ member: read(memberSchema, entry), entry })),
  };
}

/** Whether that member has a handicap, and another has none. */
export function isOutclassed({ members }: Ballot, name: string): boolean {
  const able = members.filter(({ member }) => member.handicap === undefined);
  return able.length > 0 && able.every(({ member }) => member.name !== name);
}

function read<Record>(schema: z.ZodType<Record>, { key, value }: Entry): Record {
  const given = parseOrNothing(value) as { format?: unknown } | null | undefined;
  const record = schema.safeParse(given).data;
  if (record && given?.format === FORMAT) return record;
  if (Number(given?.format) > FORMAT) {
    const problem = `A newer Edgetide has written the key ${key} in etcd.`;
    throw new EdgetideError('conflict', problem, 'Upgrade Edgetide on this machine.');
  }
  const remedy = 'Delete the key, or choose another --etcd-prefix.';
  throw new EdgetideError('conflict', `The key ${key} in etcd is not an orchestrator’s.`, remedy);
}
