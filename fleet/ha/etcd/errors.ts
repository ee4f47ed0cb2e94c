import { EdgetideError, type ErrorKind } from '../../../lib/model/errors.ts';

const FAULTS = {
  'no-quorum': ['unavailable', 'Start or reconnect etcd’s members until more than half of them run.'],
  unreachable: [
    'unavailable',
    'Check that etcd runs there, that this machine can reach it, and whether it serves http or https.',
  ],
  tls: ['unavailable', 'Check --etcd-ca, --etcd-cert and --etcd-key, and whether etcd serves http or https.'],
  denied: [
    'unavailable',
    'Check --etcd-user and its password, and that the user’s role may read and write the prefix.',
  ],
  full: ['unavailable', 'Compact and defragment etcd, then run `etcdctl alarm disarm`.'],
  'too-large': ['invalid', 'Make it smaller.'],
  compacted: ['conflict', 'Try again.'],
  'no-lease': ['conflict', 'Try again.'],
  refused: ['unavailable', 'Look in etcd’s log.'],
} satisfies Record<string, [ErrorKind, string]>;
type EtcdFault = keyof typeof FAULTS;

export class EtcdError extends EdgetideError {
  readonly fault: EtcdFault;
  /** Whether a write may have been applied all the same. */
  readonly uncertain: boolean;

  constructor(fault: EtcdFault, problem: string, { uncertain = false, remedy = FAULTS[fault][1] } = {}) {
    super(FAULTS[fault][0], problem, remedy);
    this.fault = fault;
    this.uncertain = uncertain;
  }
}

export function isFault(error: unknown, ...faults: EtcdFault[]): error is EtcdError {
  return error instanceof EtcdError && faults.includes(error.fault);
}

/** Resolves to undefined if the call fails with that fault. */
export function unless<T>(fault: EtcdFault, call: Promise<T>): Promise<T | undefined> {
  return call.catch((error: unknown) => (isFault(error, fault) ? undefined : Promise.reject(error)));
}

/** etcd's own clients tell its errors apart by their text too, since many share a code. */
export function errorFromEtcd(said: string, origin: string): EtcdError {
  const words = said.replace(/^.*etcdserver: /s, '').trim();
  const noQuorum = `etcd has no quorum: the member at ${origin} says “${words}”.`;
  if (/^no leader/.test(words)) return new EtcdError('no-quorum', noQuorum);
  if (/timed out|leader changed|not a primary lessor/.test(words)) {
    return new EtcdError('no-quorum', noQuorum, { uncertain: true });
  }
  if (/server stopped|transport|connection|context |EOF|for learner/.test(words))
    return unreachable(origin, words, true);
  const problem = `etcd at ${origin} refused a request: ${words}.`;
  if (/CommonName/.test(words)) {
    const remedy = 'With etcd’s users turned on, give a client certificate that has no common name.';
    return new EtcdError('denied', problem, { remedy });
  }
  if (/auth|permission denied|user name/.test(words)) return new EtcdError('denied', problem);
  if (/HTTP request to an HTTPS server/.test(words)) return new EtcdError('tls', problem);
  if (/space exceeded/.test(words)) return new EtcdError('full', problem);
  if (/too large|too many operations|larger than max/.test(words)) return new EtcdError('too-large', problem);
  if (/has been compacted/.test(words)) return new EtcdError('compacted', problem);
  return new EtcdError(/lease not found/.test(words) ? 'no-lease' : 'refused', problem);
}

export function unreachable(origin: string, cause: string, uncertain = false): EtcdError {
  return new EtcdError('unreachable', `No etcd answers at ${origin} (${cause}).`, { uncertain });
}

/** One error for a request that every member failed. A member that answered knows more than one that did not. */
export function summarise(errors: EtcdError[]): EtcdError {
  const uncertain = errors.some((error) => error.uncertain);
  const telling = errors.find(({ fault }) => fault !== 'unreachable');
  if (telling) return new EtcdError(telling.fault, telling.problem, { uncertain, remedy: telling.remedy });
  const places = errors.map(({ problem }) => problem.replace(/^No etcd answers at |\.$/g, '')).sort();
  return new EtcdError('unreachable', `No etcd answers at ${places.join(', ')}.`, { uncertain });
}
