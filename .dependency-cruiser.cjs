// The layers that docs/internals/architecture.md describes. Each may import those before it, and none in its row.
const LAYERS = [
  ['lib/model'],
  ['lib/support'],
  ['lib/client', 'lib/forecast', 'lib/optimizer'],
  ['dns-lb', 'repository'],
  ['agent', 'fleet', 'evaluation'],
  ['nodes'],
  ['cli'],
];
const FLEET_MODULES = ['state', 'scheduler', 'dns', 'hosts', 'demand', 'control', 'ha', 'api'];

const within = (folders) => `^(${folders.join('|')})/`;
const rule = (name, from, to) => ({ name, severity: 'error', from, to });

module.exports = {
  forbidden: [
    rule('no-circle', {}, { circular: true }),
    ...LAYERS.flatMap((row, at) =>
      row.map((folder) => {
        const barred = [...LAYERS.slice(at).flat(), 'dashboards', 'test'].filter((other) => other !== folder);
        return rule('layers', { path: within([folder]) }, { path: within(barred) });
      }),
    ),
    ...FLEET_MODULES.map((module, at) => {
      const later = FLEET_MODULES.slice(at + 1).map((other) => `^fleet/${other}/`);
      return rule('fleet-layers', { path: `^fleet/${module}/` }, { path: [...later, '^fleet/[^/]+$'] });
    }),
    ...FLEET_MODULES.map((module) =>
      rule(
        'fleet-entries',
        { pathNot: `^fleet/${module}/` },
        { path: `^fleet/${module}/`, pathNot: `^fleet/${module}/index\\.ts$` },
      ),
    ),
    rule('pure-model', { path: '^lib/model/' }, { dependencyTypes: ['core'], pathNot: '^(net|util)$' }),
    rule('pure-scheduler', { path: '^fleet/scheduler/' }, { dependencyTypes: ['core'], pathNot: '^util$' }),
    rule('clockless-scheduler', { path: '^fleet/scheduler/' }, { path: '^lib/support/clock' }),
    rule('panels-use-the-model', { path: '^dashboards/' }, { path: within(LAYERS.slice(1).flat()) }),
    rule('agent-in-cli', { path: '^nodes/' }, { path: '^agent/' }),
    rule(
      'node-red-in-cli',
      { pathNot: '^cli/' },
      { path: 'node_modules/node-red/', dependencyTypesNot: ['type-only'] },
    ),
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: { path: 'node_modules' } },
};
