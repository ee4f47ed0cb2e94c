import type { EditorApi, EditorNode } from './dialog.ts';
import { type Dialog, openDialog } from './dialog.ts';
import { COLOURS, type Field, FORM_VERSION, fieldsOf, type NodeForm, problemOf, type Translate } from './form.ts';

function buttonOf(RED: EditorApi, pathOf: (id: string) => string, say: Translate): object {
  return {
    enabled(this: EditorNode): boolean {
      return !this.changed;
    },
    onclick(this: EditorNode): void {
      $.post(pathOf(encodeURIComponent(this.id))).fail(({ status }) =>
        RED.notify(say(status === 404 ? 'button.missing' : 'button.refused'), 'error'),
      );
    },
  };
}

/** Tells the editor of a node type. This runs in the browser. */
export function registerForm(RED: EditorApi, type: string, form: NodeForm, keyPrefix = ''): void {
  const say: Translate = (key, inserts) => RED.nodes.getType(type)._(keyPrefix + key, inserts ?? {});
  let dialog: Dialog | undefined;
  const close = (): void => {
    dialog = undefined;
  };

  function settingOf(name: string, field: Field): object {
    if (field.kind === 'fleet') return { value: '', type: 'edgetide-fleet', required: false };
    return {
      value: field.value,
      // Node-RED shows the reason only if the function takes two arguments.
      validate(this: EditorNode, value: unknown, _options: unknown): true | string {
        const problem = problemOf(field, value, dialog?.node.id === this.id ? dialog.values() : this, say);
        return problem === undefined || `${say(`fields.${name}.label`)}: ${problem}`;
      },
    };
  }

  const settingsNamed = (isWanted: (name: string) => boolean): object =>
    Object.fromEntries(
      fieldsOf(form).flatMap(([name, field]) => (isWanted(name) ? [[name, settingOf(name, field)]] : [])),
    );

  const { role, input, outputs = [], button } = form;
  const inPalette = role !== 'config' && {
    category: 'edgetide',
    color: COLOURS[role],
    icon: form.icon ?? `${type}.svg`,
    paletteLabel: (): string => say('label'),
    labelStyle(this: EditorNode): string {
      return this.name ? 'node_label_italic' : '';
    },
    inputs: input ? 1 : 0,
    outputs: outputs.length,
    inputLabels: (): string => say(`ports.${input}`),
    outputLabels: (port: number): string => say(`ports.${outputs[port]}`),
  };
  const defaults = { version: { value: FORM_VERSION } };
  RED.nodes.registerType(type, {
    ...(inPalette || { category: 'config' }),
    ...(button && { button: buttonOf(RED, button, say) }),
    defaults: Object.assign(
      defaults,
      settingsNamed((name) => name.length > 1),
    ),
    label(this: EditorNode): string {
      return this.name || (form.label?.(this, say('label')) ?? say('label'));
    },
    oneditprepare(this: EditorNode): void {
      dialog = openDialog(RED, form, this, say);
    },
    oneditsave(): void {
      dialog?.leaveUntouchedAlone();
      close();
    },
    oneditcancel: close,
    oneditdelete: close,
  });
  // Node-RED reserves one-letter names and drops them as it registers, so a deploy would lose the ema node's stored `n`.
  Object.assign(
    defaults,
    settingsNamed((name) => name.length === 1),
  );
}
