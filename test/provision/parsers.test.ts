import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import * as fc from 'fast-check';
import ssh2 from 'ssh2';
import { tunnelLine } from '../../cli/provision/join.ts';
import { hashedName, judgeKey, keysFor } from '../../cli/provision/ssh/known-hosts.ts';
import { parseDestination, routeTo } from '../../cli/provision/ssh/route.ts';
import { sh } from '../../cli/provision/ssh/shell.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { sshAddressText } from '../../lib/model/ssh.ts';
import { hostKeyAlgorithms, makeKeyPair } from '../../lib/support/ssh-keys.ts';

const seeded = { seed: 22, numRuns: 200 };

test('a destination is read back as it is printed', async () => {
  const host = fc.oneof(fc.domain(), fc.ipV4(), fc.ipV6());
  const address = fc.record({ user: fc.constantFrom('root', 'a.b@corp'), host, port: fc.constantFrom(22, 1, 65_535) });
  const holds = (given) => {
    const { user, host, port = 22 } = parseDestination(sshAddressText(given));
    assert.deepEqual({ user, host, port }, { ...given });
  };
  await fc.assert(fc.property(address, holds), seeded);
});

test('any other text is refused in words, or holds nothing that a file of OpenSSH’s would misread', async () => {
  for (const text of ['', 'a@', '@b', 'a@b:0', 'a@b:70000', 'a@b:x', '-oProxyCommand=x', 'a@b"c', 'a b@c']) {
    assert.throws(() => parseDestination(text), /is not of the form/, text);
  }
  const holds = (text) => {
    try {
      assert.doesNotMatch(parseDestination(text).host, /[\s",*]/);
    } catch (error) {
      assert.ok(error instanceof EdgetideError, error);
    }
  };
  await fc.assert(fc.property(fc.string({ unit: fc.constantFrom(...'ab1@:[]" ,*\n') }), holds), seeded);
});

test('every value reaches a real shell as one unchanged word', async () => {
  const word = fc.string({ unit: fc.constantFrom(...'a \'"\\$`;*\n!%é(){}-') });
  const holds = (words) => {
    const output = execFileSync('sh', { input: sh`printf '%s\0' ${words}`, encoding: 'utf8' });
    assert.deepEqual(output.split('\0').slice(0, -1), words);
  };
  await fc.assert(fc.property(fc.array(word, { minLength: 1 }), holds), { ...seeded, numRuns: 50 });
});

test('known_hosts is matched by name, port, pattern and hash', () => {
  const lines = [
    '# edge1 ssh-rsa COMMENT',
    'edge1,10.0.0.1 ssh-ed25519 PLAIN a comment',
    '[edge1]:2222 ssh-ed25519 PORT',
    '*.example,!bad.example ssh-rsa WILD\r',
    '@cert-authority * ssh-rsa CA',
    `${hashedName('[edge2]:2222', Buffer.alloc(20, 7))} ssh-rsa HASHED`,
    'edge1 ssh-rsa',
  ];
  const found = (name) => keysFor(name, lines.join('\n'), 'f').map(({ key, place }) => `${key.split(' ')[1]} ${place}`);
  assert.deepEqual(found('EDGE1'), ['PLAIN f:2']);
  assert.deepEqual(found('[edge1]:2222'), ['PORT f:3']);
  assert.deepEqual(found('a.example'), ['WILD f:4']);
  assert.deepEqual(found('[edge2]:2222'), ['HASHED f:6']);
  for (const name of ['bad.example', 'edge2', '10a0.0.1']) assert.deepEqual(found(name), []);
});

test('no damage to other lines of known_hosts hides a host’s key', async () => {
  const noise = fc.string({ unit: fc.constantFrom(...'a|1|@#*?![]\\(, \n') });
  const holds = (text) => keysFor('edge', `${text}\nedge t K`, 'f').at(-1).key === 't K';
  await fc.assert(fc.property(noise, holds), seeded);
});

test('a revoked key loses to no entry, and a key of a new type counts as changed', () => {
  const judge = (key, text) => judgeKey(key, keysFor('h', text, 'f')).is;
  assert.equal(judge('ssh-rsa A', 'h ssh-rsa B\nh ssh-rsa A'), 'known');
  assert.equal(judge('ssh-rsa A', 'h ssh-rsa A\n@revoked * ssh-rsa A'), 'revoked');
  assert.equal(judge('ssh-rsa A', '@revoked h ssh-rsa B'), 'unknown');
  assert.equal(judge('ssh-ed25519 A', 'h ssh-rsa B'), 'changed');
  assert.deepEqual(hostKeyAlgorithms(['ssh-rsa B']).slice(0, 3), ['rsa-sha2-512', 'rsa-sha2-256', 'ssh-ed25519']);
});

test('~/.ssh/config fills in what was not typed', () => {
  const config = `Host edge
      HostName %h.example
      User pi
      Port 2222
      IdentityFile ~/.ssh/%r
      ProxyJump gate
    Host gate
      ProxyJump door:23
    Host loop
      ProxyJump loop
    Host piped
      ProxyCommand nc %h %p`;
  const route = (target, jump) => routeTo(target, jump, { name: 'me', home: '/home/me', config });
  const way = (target, jump) => route(target, jump).map(({ address }) => sshAddressText(address));
  assert.deepEqual(way('edge'), ['me@door:23', 'me@gate', 'pi@edge.example:2222']);
  assert.deepEqual(way('root@edge:22', 'a,gate'), ['me@a', 'me@gate', 'root@edge.example']);
  const [{ knownAs, identityFiles }] = route('edge', 'none');
  assert.deepEqual([knownAs, identityFiles], ['[edge.example]:2222', ['/home/me/.ssh/pi']]);
  assert.throws(() => route('loop'), /over 4 jump hosts/);
  assert.throws(() => route('piped'), /ProxyCommand.*--jump/);
});

test('the tunnel’s line keeps the hosts behind it, and drops an earlier port of its own when told to', () => {
  const opens = (line) => line.match(/(?<=permitopen=")[^"]+/g);
  const both = tunnelLine('t K', '[fd00::2]:22', tunnelLine('t K', '127.0.0.1:7100', ''));
  assert.equal(tunnelLine('t K', '127.0.0.1:7100', both), both);
  assert.deepEqual(opens(tunnelLine('t K', '127.0.0.1:7200', both, true)), ['[fd00::2]:22', '127.0.0.1:7200']);
});

test('every key pair that is made can be read', () => {
  for (let i = 0; i < 1000; i++) assert.ok(ssh2.utils.parseKey(makeKeyPair().privateKey).isPrivateKey());
});
