import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startXenHost } from '../xen/harness/xen-host.ts';
import { startSite } from '../xen/site.ts';
import { wholeLoop } from '../xen/whole-loop.ts';
import { supplied } from './supplied.ts';

const [kernel] = supplied('mirage.xen');

let site;
before(async () => {
  // MirageOS's cryptography stops without AES-NI.
  site = await startSite('xen', (lab) => startXenHost(lab, ['+aes']));
});
after(() => site?.lab.close());

test('MirageOS on Xen serves its page, in the mode that its headers give', async (t) => {
  const { image } = await site.pushFiles('mirage', { flavour: 'mirageos', kernel });
  await wholeLoop(t, site, {
    build: { image },
    service: { stopTimeout: 1 },
    most: 3,
    answers: (address) => site.serves(address),
    check: async ({ address }) => assert.match(await site.get(address), /<html/i),
  });
});
