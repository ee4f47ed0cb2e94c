// From a command to scale a Solo5 unikernel, to the new instances' first pings, beside a container's cold start.
//
// The programs differ. The unikernel is Solo5's `test_net`, which answers pings and does nothing else. The container
// is nginx, timed to its first 200 as in `scale`. So this compares what it costs to start each kind of instance, and
// not one application in two forms.
//
// SOLO5_DIR must name a folder with a real `solo5-spt`, and a `test_net.spt` that takes its address from `--ipv4=A/P`.
// The stock `test_net` has a fixed address. Edgetide ships neither file.
//
// Each contender has a host of its own, with its image already on it and one instance already serving. The agents
// are reached over TLS. One long-lived client gives the command, and then tries every 2 ms:
// - At its address: the client knows the address beforehand, as it knows the container's. This has the target.
// - Through DNS: the client must look the address up, and DNS names it only after the agent's own probe.
// - 100 instances: the client reads the status every 25 ms, and pings each instance once that calls it ready. Only
//   eight of them find a tap waiting.
// - The bare tender: the client itself starts `solo5-spt`, on a tap that is already made.

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { API } from '../../lib/model/api-wire.ts';
import { parseSubnet } from '../../lib/support/addresses.ts';
import { requirePrograms } from '../lab/harness/requirements.ts';
import { equipSolo5Host } from '../lab/harness/solo5-host.ts';
import type { PingedStart } from './client/first-pings.ts';
import type { BenchOptions, Comparison } from './comparison.ts';
import { type Arena, inArena } from './contenders/arena.ts';
import { BARE_DOCKER, bareDocker } from './contenders/bare-docker.ts';
import { type Contender, samplerOf, samplerWith } from './contenders/contender.ts';
import { addAgent, BIN, startOrchestrator } from './contenders/edgetide-cluster.ts';
import { applyService, type BenchService } from './contenders/edgetide-service.ts';
import { alternate, series } from './support/alternate.ts';
import { noteVersionOf } from './support/versions.ts';

const MANY = 100;
const DIFFERENT_PROGRAMS = 'The programs differ: the unikernel only answers pings, and the container is nginx.';

function findSolo5(): { tender: string; guest: string } {
  const folder = process.env.SOLO5_DIR;
  const [tender, guest] = [resolve(folder ?? '', 'solo5-spt'), resolve(folder ?? '', 'test_net.spt')];
  if (folder && existsSync(tender) && existsSync(guest)) return { tender, guest };
  throw new Error('Set SOLO5_DIR to a folder with solo5-spt, and a test_net.spt that takes --ipv4=ADDRESS/PREFIX.');
}

async function pushGuest({ lab }: Arena, guest: string): Promise<string> {
  const image = `${lab.registry}/test-net:1`;
  const flags = [
    '--flavour=custom',
    '--cmdline=--ipv4=$(EDGETIDE_ADDRESS)/$(EDGETIDE_PREFIX)',
    '--hypervisor=spt',
    '--memory=8Mi',
    `--kernel=${guest}`,
    '--plain-http',
  ];
  await lab.core.output(process.execPath, [BIN, 'image', 'push', image, ...flags]);
  return image;
}

async function bareTender({ lab }: Arena, tender: string, guest: string): Promise<Contender<PingedStart>> {
  const [address, mac] = ['10.80.0.2', '02:00:0a:50:00:02'];
  const commands = [
    'tuntap add bare0 mode tap',
    'address add 10.80.0.1/24 dev bare0',
    'link set bare0 up',
    `neighbour add ${address} lladdr ${mac} dev bare0 nud permanent`,
  ];
  await lab.core.output('ip', ['-batch', '-'], { input: `${commands.join('\n')}\n` });
  const args = ['--mem=8', '--net:service0=bare0', `--net-mac:service0=${mac}`, guest, `--ipv4=${address}/24`];
  return {
    prepare: async () => ({ command: { program: tender, args }, place: { addresses: [address] } }),
    undo: async () => {},
  };
}

export async function run({ rounds = 15 }: BenchOptions): Promise<Comparison[]> {
  const { tender, guest } = findSolo5();
  requirePrograms('ping');
  await noteVersionOf(tender, '--version');
  const times = await inArena(['one', 'many', 'bare'], async (arena, hosts) => {
    // No whole interval passes, so the flow never overrules a command.
    const orchestrator = await startOrchestrator(arena.lab.core, { interval: 3600 });
    const image = await pushGuest(arena, guest);
    const registryUrl = `${orchestrator.url}${API}/registries/${encodeURIComponent(arena.lab.registry)}`;
    await arena.client.call({ url: registryUrl, method: 'PUT', body: { plainHttp: true } });
    const serviceOn = async (name: 'one' | 'many'): Promise<BenchService> => {
      const host = await equipSolo5Host(hosts[name], { 'solo5-spt': tender });
      // Docker is on the host too, and drops what it would forward from any bridge but its own.
      await host.output('iptables', ['--wait', '-I', 'DOCKER-USER', '-i', 'edgetide0', '-j', 'ACCEPT']);
      const runtime = ['--runtime=solo5', `--image-dir=${host.imageDir}`, `--max-instances=${2 * MANY}`];
      await addAgent(orchestrator, host, { name, runtime, bin: host.bin });
      const build = { runtime: 'solo5', image, hosts: [name] };
      return applyService(arena, orchestrator, {
        name,
        replicas: { min: 1, max: 1 + MANY, warm: 0 },
        build,
        health: 'ping',
      });
    };
    const [one, many] = [await serviceOn('one'), await serviceOn('many')];

    // An agent gives out its subnet's addresses in order, until it has used them all.
    const unused = parseSubnet(hosts.one.subnet).addresses.slice(1);
    const single = (isAddressKnown: boolean): Contender<PingedStart> => {
      const { prepare, ...rest } = one.adding(1);
      return {
        ...rest,
        async prepare() {
          const { command, except } = await prepare();
          const address = unused.shift();
          if (!address) throw new Error('The subnet has too few addresses for that many rounds.');
          return {
            command,
            place: isAddressKnown ? { addresses: [address] } : { name: one.name, nameServer: one.nameServer, except },
          };
        },
      };
    };
    const adding = many.adding(MANY);
    const hundred: Contender<PingedStart> = {
      ...adding,
      async prepare() {
        const { command, except } = await adding.prepare();
        return { command, place: { status: many.status, service: 'many', count: MANY, except } };
      },
    };
    const pinged = (contender: Contender<PingedStart>): Promise<() => Promise<number>> =>
      samplerWith(arena.client.firstPings, contender);
    const samplers = {
      known: await pinged(single(true)),
      named: await pinged(single(false)),
      hundred: await pinged(hundred),
      tender: await pinged(await bareTender(arena, tender, guest)),
      docker: await samplerOf(arena, await bareDocker(arena, hosts.bare)),
    };
    return alternate(samplers, rounds);
  });

  const docker = series(BARE_DOCKER, times.docker);
  const common = { unit: 'ms', peers: [docker, series('bare solo5-spt', times.tender)] };
  return [
    {
      ...common,
      measure: 'Scale command to first ping, at its address',
      ours: series('Edgetide', times.known),
      target: { ratio: 0.1, to: BARE_DOCKER },
      findings: [DIFFERENT_PROGRAMS],
    },
    { ...common, measure: 'Scale command to first ping, through DNS', ours: series('Edgetide', times.named) },
    {
      ...common,
      measure: `Scale command to ${MANY} instances ready and pinged, beside one of each peer`,
      ours: series('Edgetide', times.hundred),
      target: { ratio: 4, to: BARE_DOCKER },
    },
  ];
}
