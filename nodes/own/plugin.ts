import type { NodeAPI } from 'node-red';
import { defineNode } from '../common/define-node.ts';
import { predictorBehaviour } from '../common/predictor-node.ts';
import { checkSpec, predictorOf } from './adapter.ts';
import { PLUGIN_ID, type PredictorsPlugin } from './predictor.ts';
import type { Description } from './spec.ts';

/** `RED` is the other package's API object, so that Node-RED counts the node as part of that package. */
function defineV1(RED: NodeAPI, spec: unknown): void {
  checkSpec(spec);
  const { type, help, icon, settings } = spec;
  const edgetidePredictor: Description = { type, help, icon, settings };
  // Node-RED reads a node's page before it runs its code, so the form travels in the editor's settings.
  const key = `${RED.util.normaliseNodeTypeName(type)}EdgetideForm`;
  defineNode(RED, type, (context) => predictorBehaviour(context, predictorOf(spec, context.form)), {
    settings: { [key]: { value: { edgetidePredictor }, exportable: true } },
  });
}

/** Registers a plugin, since Node-RED loads plugins before any node. */
export default function register(RED: {
  plugins: { registerPlugin(id: string, plugin: PredictorsPlugin): void };
}): void {
  RED.plugins.registerPlugin(PLUGIN_ID, { defineV1 });
}
