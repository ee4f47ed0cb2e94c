// Runs on a hypervisor's host, and lets a test outside call its libvirt drivers: one line of JSON per call and answer.
import { createInterface } from 'node:readline';
// The built code, since compiling the sources under emulation is slow.
import libvirt from '../../dist/agent/drivers/libvirt/index.js';

const { hypervisor, settings, access } = JSON.parse(process.argv[2]);
const openDriver = await libvirt.detect(settings, hypervisor);
const drivers = [];
const waits = new Map();

async function answer({ id, driver, method, args }) {
  if (method === 'open') {
    drivers.push(await openDriver({ agentId: args[0], dataDir: '', imagesInUse: () => [], warn: console.warn }));
    return { driver: drivers.length - 1, subnet: drivers.at(-1).subnet, offer: drivers.at(-1).offer() };
  }
  if (method === 'abort') return waits.get(args[0]).abort();
  waits.set(id, new AbortController());
  const extra = { pull: [waits.get(id).signal, { access }], exited: [waits.get(id).signal] }[method] ?? [];
  return drivers[driver][method](...args, ...extra);
}

console.log(JSON.stringify({ started: true }));
createInterface({ input: process.stdin }).on('line', (line) => {
  const call = JSON.parse(line);
  answer(call).then(
    (result) => console.log(JSON.stringify({ id: call.id, result: result instanceof Map ? [...result] : result })),
    (error) => console.log(JSON.stringify({ id: call.id, error: error.message })),
  );
});
