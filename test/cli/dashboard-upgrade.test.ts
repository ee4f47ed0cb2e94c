import assert from 'node:assert/strict';
import { chmodSync, lstatSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { mergeDashboard } from '../../cli/server/dashboard-merge.ts';
import { upgradeDashboard } from '../../cli/server/dashboard-upgrade.ts';
import { example, readFlow } from '../../cli/server/flows.ts';
import { scratchDir } from '../support/scratch.ts';

const page = (id, format = 'old', order = 1) => [
  { id, type: 'ui-page', path: `/${id}`, theme: 'theme', order },
  { id: `${id}-group`, type: 'ui-group', page: id, width: 12 },
  { id: `${id}-panel`, type: 'ui-template', z: 'tab', g: 'box', group: `${id}-group`, page: '', format, x: 1 },
];
const dashboard = (primary, ...pages) => [
  { id: 'tab', type: 'tab' },
  { id: 'box', type: 'group', z: 'tab', nodes: pages.map(([, , panel]) => panel.id) },
  { id: 'theme', type: 'ui-theme', colors: { primary } },
  ...pages.flat(),
];
const OLD = dashboard('blue', page('a'), page('b'), page('gone'));
const NEW = dashboard('green', page('a', 'new', 2), page('b', 'new'), page('c', 'new'));
const edited = (id, fields) => OLD.map((node) => (node.id === id ? { ...node, ...fields } : node));
const find = (nodes, id) => nodes.find((node) => node.id === id);
const merge = (flows) => mergeDashboard(flows, OLD, NEW);

test('an untouched dashboard becomes the new one, and a second merge changes nothing', () => {
  assert.deepEqual(merge(OLD), NEW);
  assert.deepEqual(merge(NEW), NEW);
});

for (const [change, flows] of Object.entries({
  'an edited widget': edited('a-panel', { format: 'mine' }),
  'a resized group': edited('a-group', { width: 6 }),
  'a disabled widget': edited('a-panel', { d: true }),
  'an added widget': [...OLD, { id: 'a-chart', type: 'ui-chart', group: 'a-group' }],
  'a deleted widget': OLD.filter(({ id }) => id !== 'a-panel'),
  'no nodes left': OLD.filter(({ id }) => !id.startsWith('a')),
})) {
  test(`a page with ${change} stays as it is, while the others follow`, () => {
    const pageA = (nodes) => nodes.filter(({ id }) => id.startsWith('a'));
    assert.deepEqual(pageA(merge(flows)), pageA(flows));
    assert.deepEqual([find(merge(flows), 'b-panel').format, find(merge(flows), 'c-panel').format], ['new', 'new']);
  });
}

test('a page that was only moved, sorted or saved again follows, and keeps its place', () => {
  assert.deepEqual(find(merge(edited('a-panel', { x: 99 })), 'a-panel'), { ...find(NEW, 'a-panel'), x: 99 });
  assert.equal(find(merge(edited('a', { order: 7 })), 'a').order, 7);
  assert.equal(find(merge(edited('a-group', { width: '12', added: '' })), 'a-panel').format, 'new');
});

test('the owner’s theme stays, and so does a changed page that the package has dropped', () => {
  assert.equal(find(merge(edited('theme', { colors: { primary: 'red' } })), 'theme').colors.primary, 'red');
  assert.equal(find(merge(edited('gone-panel', { format: 'mine' })), 'gone-panel').format, 'mine');
});

test('a theme that the package has dropped stays only while a page uses it', () => {
  const next = JSON.parse(JSON.stringify(NEW).replace(/:"theme"/g, ':"dark"'));
  assert.equal(find(mergeDashboard(OLD, OLD, next), 'theme'), undefined);
  assert.ok(find(mergeDashboard(edited('a-panel', { format: 'mine' }), OLD, next), 'theme'));
});

test('no page is added where the owner has no dashboard, no tab for it, or a page at its path', () => {
  const own = { id: 'mine', type: 'ui-page', path: '/c' };
  assert.deepEqual(merge([own]), [own]);
  assert.equal(find(merge([...OLD, own]), 'c'), undefined);
  assert.equal(find(merge(OLD.filter(({ id, z }) => id !== 'tab' && !z)), 'c'), undefined);
});

test('a page that the package has dropped stays while a node of the owner’s is wired to it', () => {
  const merged = merge([...OLD, { id: 'mine', type: 'inject', wires: [['gone-panel', 'a-panel']] }]);
  assert.ok(['gone', 'gone-group', 'gone-panel'].every((id) => find(merged, id)));
  assert.equal(find(merged, 'a-panel').format, 'new');
});

test('a new page does not replace a widget that the owner has imported onto another page', () => {
  const mine = { id: 'c-panel', type: 'ui-template', group: 'a-group', format: 'mine' };
  assert.deepEqual(find(merge([...OLD, mine]), 'c-panel'), mine);
});

function flowFileWith(nodes) {
  const path = join(scratchDir(), 'flows.json');
  writeFileSync(path, JSON.stringify(nodes));
  return path;
}

test('a page that is deleted after one upgrade does not return with the next', () => {
  const shipped = example('dashboard');
  const added = [{ id: 'new', type: 'ui-page', path: '/new' }];
  const path = flowFileWith(shipped);
  renameSync(path, `${path}.real`);
  symlinkSync(`${path}.real`, path);
  assert.deepEqual(upgradeDashboard(path, [...shipped, ...added]), []);
  assert.ok(find(readFlow(path), 'new') && lstatSync(path).isSymbolicLink());
  assert.deepEqual(readFlow(join(path, '../.flows.json.backup')), shipped);
  writeFileSync(path, JSON.stringify(shipped));
  upgradeDashboard(path, [...shipped, { ...added[0], name: 'Newer' }]);
  assert.equal(find(readFlow(path), 'new'), undefined);
});

test('a record from a newer version is named, and nothing is written', () => {
  const path = flowFileWith(OLD);
  const record = join(path, '../.flows.json.shipped');
  writeFileSync(record, JSON.stringify({ version: 2, nodes: OLD }));
  assert.match(upgradeDashboard(path, NEW).join(), /\.flows\.json\.shipped is damaged, or is from a newer/);
  assert.deepEqual([readFlow(path), JSON.parse(readFileSync(record, 'utf8')).version], [OLD, 2]);
});

test('a read-only flow file is left as it is, and follows once it is writable', () => {
  const shipped = example('dashboard');
  const next = [...shipped, { id: 'new', type: 'ui-page', path: '/new' }];
  const path = flowFileWith(shipped);
  chmodSync(path, 0o400);
  assert.match(upgradeDashboard(path, next).join(), /flows\.json is read-only/);
  assert.deepEqual(readFlow(path), shipped);
  chmodSync(path, 0o600);
  assert.deepEqual(upgradeDashboard(path, next), []);
  assert.ok(find(readFlow(path), 'new'));
});
