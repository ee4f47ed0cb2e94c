import type { Instance } from '../../lib/model/instance.ts';
import type { Entry } from './entry.ts';

/** The same for the orchestrator and the agent, so that one query follows an instance through both logs. */
export function instanceEntry(instance: Omit<Instance, 'host'> & { host?: string }): Entry {
  const { id, service, build, revision, host, state, phase, address, reason } = instance;
  const where = [host && ` on ${host}`, state === 'ready' && address && ` at ${address}`].filter(Boolean).join('');
  return {
    level: state === 'failed' || state === 'unready' ? 'warn' : 'info',
    event: 'instance',
    ...{ instance: id, service, build, revision, host, state, phase, address, reason },
    msg: `${id} ${state === 'failed' ? 'has failed' : `is ${phase ?? state}`}${where}${reason ? `: ${reason}` : '.'}`,
  };
}

export function goneEntry({ id, service, host }: { id: string; service?: string; host?: string }): Entry {
  return { level: 'info', event: 'instance', instance: id, service, host, state: 'gone', msg: `${id} is gone.` };
}
