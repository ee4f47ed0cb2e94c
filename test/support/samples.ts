import { join } from 'node:path';
import { AGENT_PROTOCOL } from '../../lib/model/host.ts';
import { parseService } from '../../lib/model/service.ts';
import { sparePort } from './scratch.ts';

export const GUEST = [process.execPath, join(import.meta.dirname, 'guest.js')];
export const GUEST_PORT = sparePort();

export function guestService(changes = {}) {
  const builds = { main: { runtime: 'process', command: GUEST } };
  const replicas = { min: 1, max: 20 };
  return parseService({
    name: 'web',
    port: GUEST_PORT,
    capacity: 20,
    replicas,
    health: { path: '/' },
    builds,
    ...changes,
  });
}

export function guestSpec(changes = {}) {
  const labels = { service: 'web', site: 'default', build: 'main', revision: 1, release: 'one' };
  return {
    ...labels,
    runtime: 'process',
    command: GUEST,
    port: GUEST_PORT,
    health: { path: '/' },
    startTimeout: 60,
    ...changes,
  };
}

export function readyCommand(spec = guestSpec(), version = 1) {
  return { goal: 'ready', spec, version, epoch: 0, ttl: 0 };
}

export function goneCommand(changes = {}) {
  return { goal: 'gone', version: 2, epoch: 0, ttl: 0, drainTimeout: 60, ...changes };
}

export function clusterNamed(name, lacks = ['pause', 'pull-ahead']) {
  const cluster = { namespace: 'edgetide', nodes: 1, ranges: [{ subnet: '10.42.0.0/24', via: '10.77.0.13' }] };
  return hostNamed(name, { runtimes: [{ name: 'kubernetes', architecture: 'amd64', addresses: 110, lacks, cluster }] });
}

export function hostNamed(name, { state = 'up', leaving = false, ...info } = {}) {
  const runtimes = [{ name: 'process', architecture: 'amd64', subnet: '127.1.1.0/24', addresses: 253 }];
  const hardware = { architecture: 'x86_64', cpus: 2, memory: 2 ** 30 };
  return {
    name,
    url: '',
    state,
    leaving,
    info: { agentId: name, name, protocol: AGENT_PROTOCOL, ...hardware, maxInstances: 250, runtimes, ...info },
  };
}
