import { figureGroups } from '../../evaluation/experiment/report/figures.ts';
import { pointsOf } from '../../evaluation/experiment/results/summary.ts';
import { seeded } from '../support/random.ts';

export const START = Date.UTC(2026, 2, 1);

const QUANTITIES = {
  build: { title: 'Build' },
  size: { title: 'Content size', unit: 'MB' },
  image: { title: 'Image' },
  clients: { title: 'Clients' },
  predictor: { title: 'Predictor' },
  link: { title: 'Repository link', unit: 'Mbit/s' },
  instances: { title: 'Instances' },
  batch: { title: 'Batch' },
  host: { title: 'Host' },
  second: { title: 'Time', unit: 's' },
  allocation: { title: 'Allocation time', unit: 's' },
  response: { title: 'Response time', unit: 'ms' },
  download: { title: 'Download time', unit: 'ms' },
  cpu: { title: 'CPU', unit: '%' },
};

export function runOf(condition, values, rest = {}) {
  const measures = values ? [{ labels: {}, values }] : [];
  return { repetition: 1, condition, began: START, ended: START + 1000, rows: [], measures, warnings: [], ...rest };
}

export const failedRun = (condition, rest = {}) =>
  runOf(condition, undefined, { error: 'It never answered.', ...rest });

export function resultOf(runs, rest = {}) {
  return {
    name: 'trial',
    scenario: { kind: 'deployment', repetitions: 10, sizes: [1, 5, 10, 20] },
    quick: false,
    seed: 7,
    versions: { edgetide: '0.1.0', node: '24.21.0' },
    hosts: [{ name: 'edge1', architecture: 'amd64', cpus: 4, memory: 2 ** 33, runtimes: ['docker'], version: '0.1.0' }],
    images: [{ build: 'nginx', size: 5, reference: `registry.example/web@sha256:${'ab'.repeat(32)}`, bytes: 12e6 }],
    notes: [],
    began: START,
    ended: START + 600_000,
    planned: runs.length,
    interrupted: false,
    quantities: QUANTITIES,
    figures: [],
    runs: runs.map((run, index) => ({ number: index + 1, ...run })),
    ...rest,
  };
}

export const figureOf = (kind, metrics, x, series = ['build'], title = 'Figure') => ({
  title,
  kind,
  metrics,
  x,
  series,
});

const upTo = (length) => Array.from({ length }, (_, index) => index + 1);
const SLOWNESS = { nginx: 1, flask: 2.2, process: 0.4, clickos: 9 };

/** Every kind of figure in one result, with failures and an emulated build. */
export function everyKind({ hosts = 3, seconds = 120 } = {}) {
  const random = seeded(12_345);
  const near = (value) => value * (0.85 + 0.3 * random()) * (random() < 0.05 ? 1.5 : 1);
  const repeated = (times, condition, measures) =>
    upTo(times).map((repetition) => runOf(condition, undefined, { repetition, measures: measures() }));
  const one = (values) => [{ labels: {}, values }];
  const results = {};
  const add = (name, runs, figures, rest) => {
    results[name] = resultOf(runs, { name, figures, ...rest });
  };
  const cross = (choices) =>
    Object.entries(choices).reduce(
      (all, [name, values]) => all.flatMap((labels) => values.map((value) => ({ ...labels, [name]: value }))),
      [{}],
    );

  const deployments = cross({ build: Object.keys(SLOWNESS), size: [1, 5, 10, 20], image: ['local', 'pulled'] });
  add(
    'deployment',
    deployments.flatMap(({ build, size, image }) => {
      const condition = { build, size, image, ...(build === 'clickos' && { timing: 'emulated' }) };
      if (build === 'flask' && size === 20 && image === 'pulled') return [failedRun(condition)];
      const time = SLOWNESS[build] * (image === 'pulled' ? 1 + size / 12 : 0.8);
      const runs = repeated(10, condition, () => one({ allocation: near(time) }));
      return build === 'nginx' && size === 5 ? [...runs, failedRun(condition, { repetition: 11 })] : runs;
    }),
    ['bars', 'boxes'].map((kind) => figureOf(kind, ['allocation'], 'size', ['build'], 'Resource allocation time')),
    { interrupted: true, planned: 330, notes: ['Links were not shaped, since edge1 does not allow it.'] },
  );
  add(
    'operation',
    cross({ build: ['nginx', 'flask', 'process'], size: [1, 5, 20], clients: [10, 15, 20, 25, 30] }).flatMap((at) =>
      repeated(10, at, () =>
        one({ response: near(at.clients * 12 * SLOWNESS[at.build] ** 2), download: near(at.size * at.clients * 9) }),
      ),
    ),
    [figureOf('stacked', ['response', 'download'], 'clients', ['build'], 'Total delivery time')],
  );
  add(
    'elasticity',
    cross({ build: ['nginx', 'flask'], predictor: ['ema', 'sarima'], link: [100, 10] }).flatMap((at) => {
      if (at.build === 'flask' && at.link === 10 && at.predictor === 'ema') return [failedRun(at)];
      const late = (at.predictor === 'ema' ? 2 : 0) + (at.link === 10 ? SLOWNESS[at.build] : 0);
      const load = (host, second) => (second / seconds < 0.5 && second > host * late * 3 ? 20 + 50 / host : 3 + host);
      return repeated(3, at, () => [
        ...upTo(10).map((batch) => ({
          labels: { batch },
          values: { download: near(batch > 5 ? 900 : batch <= late ? 9000 : 2500 * SLOWNESS[at.build] ** 0.5) },
        })),
        ...cross({ host: upTo(hosts), second: upTo(seconds) }).map(({ host, second }) => ({
          labels: { host: `edge${host}`, second },
          values: { cpu: load(host, second) + near(6) },
        })),
      ]);
    }),
    [
      figureOf('lines', ['download'], 'batch', ['build', 'predictor'], 'Delivery time per batch'),
      figureOf('lines', ['cpu'], 'second', ['host'], 'CPU per host'),
    ],
  );
  add(
    'density',
    cross({ build: ['nginx', 'flask'], instances: [1, 2, 4, 8, 16, 32, 64, 128] }).flatMap((at) =>
      at.build === 'flask' && at.instances > 32
        ? [failedRun(at, { warnings: ['The host ran out of memory.'] })]
        : repeated(5, at, () => one({ allocation: near(at.instances * 0.3 * SLOWNESS[at.build]) })),
    ),
    [figureOf('lines', ['allocation'], 'instances', ['build'], 'Time until all instances answer')],
  );
  return results;
}

/** Every figure of a result's report. */
export function figureSvgs(result) {
  return figureGroups(result.figures, pointsOf(result), result.quantities).flatMap(({ figures }) => figures);
}
