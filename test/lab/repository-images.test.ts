import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Client } from '../../lib/client/client.ts';
import { repositoryImagesSchema } from '../../lib/model/image-list.ts';
import { SURVEY_LIMITS, surveyRegistry } from '../../repository/list.ts';
import { realRegistry } from '../repository/real-registry.ts';
import { launch } from '../support/command.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';

const { host, access, push } = await realRegistry();
const web = await push('web:2');
for (const name of ['web:9', 'web:10', 'api:1']) await push(name);
const namesIn = ({ images }) => images.map(({ name }) => name.replace(`${host}/`, ''));

test('the API lists what services use and what a registry holds, beside a registry that is down', async (t) => {
  const { started } = await launch(t, ['start', '--data-dir', scratchDir(), '--port', 0, '--dns-port', 0]);
  const client = new Client(started.editorUrl);
  const down = `127.0.0.1:${sparePort()}`;
  await client.putRegistry(host, access);
  await client.putRegistry(down, { plainHttp: true });
  const build = { runtime: 'xen', image: `${host}/web:2` };
  await client.apply({ name: 'shop', port: 80, capacity: 20, builds: { small: build } });

  const listing = await client.images();
  assert.deepEqual(repositoryImagesSchema.parse(listing), listing);
  const [{ resolved, ...used }] = listing.used;
  assert.deepEqual(used, { service: 'shop', build: 'small', inUse: true, ...build });
  assert.equal(resolved.reference, web.reference);
  const [up, failed] = listing.registries;
  assert.deepEqual([namesIn(up), up.cut, up.problem], [['web:2', 'web:9', 'web:10', 'api:1'], false, undefined]);
  assert.deepEqual([failed.name, failed.images], [down, []]);
  assert.ok(failed.problem.includes(down));
  assert.ok(!JSON.stringify(listing).includes(access.password));
});

test('a survey keeps the highest tags and stops at its limit, and says so', async () => {
  const fewTags = await surveyRegistry(host, access, [], { ...SURVEY_LIMITS, tagsEach: 2 });
  assert.deepEqual([namesIn(fewTags), fewTags.cut], [['api:1', 'web:9', 'web:10'], true]);
  const fewImages = await surveyRegistry(host, access, ['web'], { ...SURVEY_LIMITS, images: 3 });
  assert.deepEqual([namesIn(fewImages), fewImages.cut], [['web:2', 'web:9', 'web:10'], true]);
});

test('a survey with a wrong password says how to log in', async () => {
  const { images, problem } = await surveyRegistry(host, { ...access, password: 'wrong' }, ['web']);
  assert.deepEqual(images, []);
  assert.match(problem, /edgetide registry login/);
});
