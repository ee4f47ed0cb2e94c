import { shippedFlows } from '../../cli/server/flows.ts';

/** The shipped flows, and one of every kind of node that takes input from outside. Each adds to the global `touched`. */
export function probeFlow() {
  const shipped = shippedFlows('loop');
  const group = shipped.find(({ type }) => type === 'ui-group').id;
  const noting = (input) => ({
    id: `note-${input}`,
    type: 'function',
    func: `global.set('touched', [...(global.get('touched') ?? []), '${input}']); return msg;`,
    outputs: 1,
    wires: [input === 'http' ? ['respond'] : []],
  });
  const inputs = [
    ['inject', { id: 'x', type: 'inject', props: [] }],
    [
      'widget',
      { id: 'button', type: 'ui-button', group, label: 'Press me', icon: '', payload: 'p', payloadType: 'str' },
    ],
    ['http', { id: 'hook', type: 'http in', url: '/hook', method: 'post' }],
    ['http', { id: 'lookalike', type: 'http in', url: '/vendor/:any', method: 'get' }],
    ['http', { id: 'public', type: 'http in', url: '/open/hook', method: 'post' }],
    ['websocket', { id: 'ws', type: 'websocket in', server: 'listener' }],
  ];
  const nodes = [
    ...inputs.map(([input, node]) => ({ ...node, wires: [[`note-${input}`]] })),
    ...['inject', 'widget', 'http', 'websocket'].map(noting),
    { id: 'respond', type: 'http response', wires: [] },
  ];
  return [
    ...shipped,
    { id: 'probes', type: 'tab', label: 'Probes' },
    { id: 'listener', type: 'websocket-listener', path: '/feed', wholemsg: 'false' },
    ...nodes.map((node, index) => ({ z: 'probes', x: 200, y: 50 + 50 * index, ...node })),
  ];
}
