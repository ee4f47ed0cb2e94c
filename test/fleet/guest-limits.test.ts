import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { planBoot } from '../../agent/guests/boot-plan.ts';
import { pinImages } from '../../fleet/control/pin-images.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { parseService } from '../../lib/model/service.ts';
import { fakeRegistry, PLAIN, XEN } from '../repository/fake-registry.ts';

const CMDLINE = 'httpd $(EDGETIDE_ADDRESS) $(EDGETIDE_INSTANCE)';

async function rumprunImages(t) {
  const registry = await fakeRegistry(t);
  const config = { flavour: 'rumprun', ...XEN, cmdline: CMDLINE };
  /** Applies a build. Resolves to a function that gives the length of what an agent would then write. */
  return async ({ hasDisk, ...build }) => {
    const files = { kernel: Buffer.from('kernel'), ...(hasDisk && { disk: Buffer.from('disk') }) };
    const builds = { main: { runtime: 'xen', image: registry.name(registry.unikernel(files, config)), ...build } };
    const service = parseService({ name: 'web', port: 80, capacity: 20, builds });
    const { images } = await pinImages(service, undefined, new Map([[registry.host, PLAIN]]));
    const [spec] = specsOf({ service, images, revision: 1 });
    const launch = { id: 'web-a1b2c3d4e5', address: '192.168.100.200', spec };
    return () => {
      const { cmdline, xenstore } = planBoot(launch, { config, hasDisk }, { gateway: '192.168.100.100', prefix: 24 });
      return xenstore?.[0][1].length ?? cmdline.length;
    };
  };
}

test('apply takes a Rumprun build just if its guest can read the configuration at the longest address', async (t) => {
  const apply = await rumprunImages(t);
  const commands = fc.constantFrom(undefined, ['httpd', 'a b'], ['httpd', '$(B)', '$(EDGETIDE_GATEWAY)']);
  const property = fc.asyncProperty(fc.boolean(), commands, fc.nat(200), async (hasDisk, command, size) => {
    const build = (length) => ({ hasDisk, command, env: { A: 'x'.repeat(length), B: 'y'.repeat(size) } });
    const room = 1008 - (await apply(build(0)))();
    assert.equal((await apply(build(room)))(), 1008);
    await assert.rejects(apply(build(room + 1)), /1009 bytes, and it would hang on more than 1008\. Shorten/);
  });
  await fc.assert(property, { seed: 11, numRuns: 12 });
});
