import { z } from 'zod';
import { refuseConflict } from '../../../lib/model/errors.ts';
import { parseOrNothing } from '../../../lib/support/parse-json.ts';
import type { Entry } from './wire.ts';

export const ELECTION = 'election/';
/** Attached to the leader's lease. */
export const LEADER = 'election/leader';
/** The highest epoch yet. It has no lease, so it outlives every leader. */
export const EPOCH = 'election/epoch';
/** Each is attached to its orchestrator's lease. */
export const MEMBERS = 'election/members/';

/** A later version may add fields. It raises the format only if this version must stay out of the election. */
const FORMAT = 1;

const memberSchema = z.object({
  name: z.string(),
  url: z.string(),
  token: z.string(),
  certificate: z.string().optional(),
  /** A hash of the flows that it runs. */
  flows: z.string().optional(),
  interval: z.number().optional(),
  handicap: z.string().optional(),
  /** The ID of its sealing key. It is empty if it has none, and absent in a version that cannot seal. */
  keyId: z.string().optional(),
});
/** What an orchestrator tells the others. `ineligibleReason`, which etcd has as `handicap`, says why it could not scale. */
export type Member = Omit<z.output<typeof memberSchema>, 'handicap'> & { ineligibleReason?: string };

const claimSchema = z.object({ name: z.string(), epoch: z.int(), lease: z.string() });
type Claim = z.output<typeof claimSchema>;

/** The election's keys at one revision. A `revision` of 0 is that of a key that does not exist. */
export interface ElectionState {
  leader: { claim?: Claim; revision: number };
  epoch: { highest: number; revision: number };
  members: { member: Member; entry: Entry }[];
}

export function electionValue(record: Member | Claim | { epoch: number }): string {
  const { ineligibleReason: handicap, ...fields } = record as Partial<Member>;
  return JSON.stringify({ format: FORMAT, ...fields, handicap });
}

export function readElection(entries: readonly Entry[]): ElectionState {
  const [leader, epoch] = [LEADER, EPOCH].map((wanted) => entries.find(({ key }) => key === wanted));
  return {
    leader: { claim: leader && read(claimSchema, leader), revision: leader?.modRevision ?? 0 },
    epoch: { highest: epoch ? read(z.object({ epoch: z.int() }), epoch).epoch : 0, revision: epoch?.modRevision ?? 0 },
    members: entries
      .filter(({ key }) => key.startsWith(MEMBERS))
      .map((entry) => ({ member: readMember(entry), entry })),
  };
}

function readMember(entry: Entry): Member {
  const { handicap, ...member } = read(memberSchema, entry);
  return handicap === undefined ? member : { ...member, ineligibleReason: handicap };
}

/** Whether that member is ineligible to lead, and another is eligible. */
export function hasBetterCandidate({ members }: ElectionState, name: string): boolean {
  const eligible = members.filter(({ member }) => member.ineligibleReason === undefined);
  return eligible.length > 0 && eligible.every(({ member }) => member.name !== name);
}

function read<Record>(schema: z.ZodType<Record>, { key, value }: Entry): Record {
  const given = parseOrNothing(value) as { format?: unknown } | null | undefined;
  const record = schema.safeParse(given).data;
  if (record && given?.format === FORMAT) return record;
  if (Number(given?.format) > FORMAT) {
    const problem = `A newer Edgetide has written the key ${key} in etcd.`;
    refuseConflict(problem, 'Upgrade Edgetide on this machine.');
  }
  const remedy = 'Delete the key, or choose another --etcd-prefix.';
  refuseConflict(`The key ${key} in etcd is not an orchestrator’s.`, remedy);
}

/** What an agent last said of its leader. */
export interface AgentEpoch {
  epoch: number;
  /** For how long no leader of that epoch has listened to it. An older agent does not say. */
  unledMs?: number;
  /** Whether it runs a service that this fleet does not have, which a leader would remove. */
  runsUnknownService: boolean;
}

/**
 * Returns the epoch that a leader in `own` may rise above, as after etcd and the stores were restored from backups.
 * Agents that another leader still listens to, or whose instances may be another fleet's, are left to the owner.
 */
export function abandonedEpoch(own: number, agents: readonly AgentEpoch[], patienceMs: number): number | undefined {
  const ahead = agents.filter(({ epoch }) => epoch > own);
  const areAbandoned = ahead.every(
    ({ unledMs = 0, runsUnknownService }) => unledMs >= patienceMs && !runsUnknownService,
  );
  return ahead.length > 0 && areAbandoned ? Math.max(...ahead.map(({ epoch }) => epoch)) : undefined;
}

/** Returns a warning for each thing that a failover between this orchestrator and another would change. */
export function disagreements(self: Member, others: readonly Member[]): string[] {
  const all = others.flatMap((other) => {
    const differ = (field: 'flows' | 'interval'): boolean =>
      self[field] !== undefined && other[field] !== undefined && self[field] !== other[field];
    const both = [self.name, other.name].sort().join(' and ');
    const [ineligible, second] = [self, other].filter(({ ineligibleReason }) => ineligibleReason !== undefined);
    const warnings = [
      ineligible !== undefined &&
        !second &&
        `${ineligible.name} could not scale as leader, since ${ineligible.ineligibleReason}. Look at its log.`,
      differ('flows') &&
        `${both} run different flows, so a failover would change how services scale. Deploy the same flows on both.`,
      differ('interval') &&
        `${self.name} counts demand every ${self.interval} s and ${other.name} every ${other.interval} s. Give both the same --interval.`,
      self.url === other.url && `${both} both say that they are at ${self.url}. Give each its own --advertise-url.`,
    ];
    return warnings.filter((warning) => warning !== false);
  });
  return [...new Set(all)];
}
