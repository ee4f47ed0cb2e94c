import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { EdgetideError } from '../../lib/model/errors.ts';
import { formatReference, parseReference, parseRegistryName } from '../../repository/reference.ts';

const digest = `sha256:${'a'.repeat(64)}`;

test('references are read as Docker reads them', () => {
  for (const [text, full] of [
    ['nginx', 'docker.io/library/nginx:latest'],
    ['nginx:1.27', 'docker.io/library/nginx:1.27'],
    ['team/web', 'docker.io/team/web:latest'],
    ['index.docker.io/nginx', 'docker.io/library/nginx:latest'],
    ['localhost/web', 'localhost/web:latest'],
    ['localhost:5000', 'docker.io/library/localhost:5000'],
    ['Registry.Example:5000/a/b__c--d:V1', 'registry.example:5000/a/b__c--d:V1'],
    ['[::1]:5000/web', '[::1]:5000/web:latest'],
    [`r.example/web@${digest}`, `r.example/web@${digest}`],
    [`r.example/web:1@${digest}`, `r.example/web:1@${digest}`],
  ]) {
    assert.equal(formatReference(parseReference(text)), full);
  }
  assert.deepEqual(parseReference(`r.example/web@${digest}`), { registry: 'r.example', repository: 'web', digest });
});

test('a wrong reference is refused with its fault', () => {
  for (const [text, message] of [
    ['', /needs a name/],
    ['r.example/Web', /lower-case/],
    ['r.example/../web', /needs a name/],
    ['r.example/web:', /needs a tag/],
    ['r.example/web:a/../b', /needs a tag/],
    ['r.example:99999/web', /host and port/],
    ['https://r.example/web', /is a URL/],
    ['r.example/web@sha256:../../x', /digest/],
  ]) {
    assert.throws(() => parseReference(text), { kind: 'invalid', message }, text);
  }
});

test('a password typed into a name is not repeated', () => {
  for (const parse of [parseReference, parseRegistryName]) {
    assert.throws(
      () => parse('me:hunter2@r.example/web'),
      ({ message }) => !message.includes('hunter2'),
    );
  }
});

test('a registry’s name is spelled as in a reference, or refused if no reference could name it', () => {
  assert.equal(parseRegistryName('https://R.example:5000/'), 'r.example:5000');
  assert.equal(parseRegistryName('index.docker.io'), 'docker.io');
  assert.throws(() => parseRegistryName('http://r.example'), /--plain-http/);
  assert.throws(() => parseRegistryName('depot'), /depot:443/);
  assert.throws(() => parseRegistryName('r.example/web'), /not a host/);
});

test('any text is either refused, or means the same when written out and stays within its URL', async () => {
  const pieces = ['a', 'B', '0', '.', '..', '/', '/', ':', '-', '_', '@', '%2e', '?', '\n', 'r.example', 'web', digest];
  const texts = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => parts.join(''));
  const property = fc.property(fc.constantFrom('', 'r.example/', 'localhost:1/w'), texts, (start, rest) => {
    let reference;
    try {
      reference = parseReference(start + rest);
    } catch (error) {
      return assert.ok(error instanceof EdgetideError);
    }
    assert.deepEqual(parseReference(formatReference(reference)), reference);
    assert.equal(parseRegistryName(reference.registry), reference.registry);
    const path = `/v2/${reference.repository}/manifests/${reference.digest ?? reference.tag}`;
    assert.equal(new URL(`https://${reference.registry}${path}`).pathname, path);
  });
  await fc.assert(property, { seed: 31, numRuns: 5000 });
});
