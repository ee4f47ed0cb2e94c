import type { Description, Setting } from '../own/spec.ts';
import type { Field, NodeForm } from './form.ts';
import shared from './locales/en-US/shared.json' with { type: 'json' };
import { type EditorApi, registerForm } from './register.ts';
import { PREDICTOR } from './shared-fields.ts';
import { has, templateOf, type Words } from './template.ts';

declare const i18next: {
  addResourceBundle(language: string, namespace: string, words: Words, deep: true, overwrite: false): void;
};

function fieldOf(setting: Setting): Field {
  const icon = 'sliders';
  if ('min' in setting) {
    const { value, min: least, max: most, whole } = setting;
    return { kind: 'number', icon, value, range: { least, most, whole } };
  }
  const { value } = setting;
  if (typeof value === 'boolean') return { kind: 'flag', icon, value };
  const options = 'options' in setting && setting.options;
  return options ? { kind: 'choice', icon, value, options } : { kind: 'text', icon, value };
}

function wordsOf(setting: Setting): Words {
  const { label, tip, value } = setting;
  return {
    label,
    ...(tip && { tip }),
    ...('unit' in setting && setting.unit && { unit: setting.unit }),
    ...(typeof value === 'boolean' ? { text: ' ' } : { placeholder: String(value) || ' ' }),
    ...('options' in setting && { options: Object.fromEntries(setting.options?.map((each) => [each, each]) ?? []) }),
  };
}

const helpOf = (details = ''): string => `Forecasts demand, for Edgetide's optimizer.

### Inputs

: payload (number) : demand in one interval.
: topic (string) : the service; each has its own state.
: *time* (number) : with \`interval\`, shows gaps, which are filled with forecasts.

### Outputs

: payload (number) : the forecast for the next interval.
: predictor (string) : the model that made it.
: training (boolean) : true while there is too little history.

### Details

${details}

State survives a redeploy and a restart. A new node trains itself from the fleet's stored demand.

### References

- \`docs/guides/predictors.md\` in Edgetide's package: predictors in packages of their own.
`;

function addUnlessGiven(attribute: string, type: string, mediaType: string, text: string): void {
  if ($(`script[${attribute}="${type}"]`).length > 0) return;
  $('<script>')
    .attr({ type: mediaType, [attribute]: type })
    .text(text)
    .appendTo('#red-ui-editor-node-configs');
}

/** Registers the form and help of another package's predictor. The package's own page and locales take precedence. */
export function registerOwnForm(RED: EditorApi, type: string): void {
  const { settings = {}, help, icon = 'font-awesome/fa-line-chart' } = describe(RED, type);
  const bySetting = <Part>(partOf: (setting: Setting) => Part): Record<string, Part> =>
    Object.fromEntries(Object.entries(settings).map(([name, setting]) => [name, partOf(setting)]));
  const form: NodeForm = { ...PREDICTOR, icon, fields: bySetting(fieldOf) };
  const words: Words = {
    ...shared,
    label: type,
    ports: { demand: 'demand', forecast: 'forecast' },
    fields: { ...shared.fields, ...bySetting(wordsOf) },
  };
  // Every key names the namespace, since a node with no package would be looked up among Node-RED's own texts.
  const namespace = RED.nodes.registry.getNodeSetForType(type).id;
  i18next.addResourceBundle('en-US', namespace, words, true, false);
  const template = templateOf(form, (key) => has(words, key)).replace(/data-i18n="(\[\w+\])?/g, `$&${namespace}:`);
  addUnlessGiven('data-template-name', type, 'text/html', template);
  addUnlessGiven('data-help-name', type, 'text/markdown', helpOf(help));
  registerForm(RED, type, form, `${namespace}:`);
}

function describe(RED: EditorApi, type: string): Description {
  const settings = Object.values(RED.settings) as ({ edgetidePredictor?: Description } | undefined)[];
  const found = settings.find((each) => each?.edgetidePredictor?.type === type)?.edgetidePredictor;
  if (found) return found;
  throw new Error(`No predictor has the type ${type}. Name the one that is given to definePredictor.`);
}
