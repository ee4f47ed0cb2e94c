import {
  COLOURS,
  type Field,
  FORM_VERSION,
  fieldsOf,
  inputId,
  type NodeForm,
  problemOf,
  type Suggestions,
  type Translate,
  textOf,
  type Values,
} from './form.ts';

interface EditorNode extends Values {
  id: string;
  type: string;
  name?: string;
  changed?: boolean;
}

/** The part of the editor's `RED` that the forms use. */
export interface EditorApi {
  nodes: {
    registerType(type: string, definition: object): void;
    getType(type: string): { _: Translate };
    filterLinks(filter: { target: EditorNode }): { source: EditorNode }[];
    registry: { getNodeSetForType(type: string): { id: string } };
  };
  settings: object;
  notify(text: string, kind: 'error'): void;
}

async function namesInFleet(kind: 'services' | 'hosts'): Promise<string[]> {
  try {
    // jQuery makes the request, since the editor adds its login and its path prefix there.
    const status: Record<typeof kind, { name: string }[]> = await $.getJSON('api/v1/status');
    return status[kind].map(({ name }) => name);
  } catch {
    // No fleet runs before the first deploy, and a name can still be typed.
    return [];
  }
}

async function suggestionsFor(kind: Suggestions, node: EditorNode, RED: EditorApi): Promise<string[]> {
  if (kind === 'timeZones') return ['UTC', ...Intl.supportedValuesOf('timeZone')];
  if (kind !== 'senders') return namesInFleet(kind);
  return RED.nodes
    .filterLinks({ target: node })
    .flatMap(({ source }) => (source.type !== 'inject' && source.name) || []);
}

interface Dialog {
  node: EditorNode;
  values(): Values;
  /** Call before Node-RED saves, which would otherwise store the defaults that were only shown. */
  leaveUntouchedAlone(): void;
}

/** Node-RED would show a missing flag as off, and a choice that is not in the list as none. */
function showAsTheRuntimeReads(input: JQuery, field: Field, stored: unknown): void {
  if (field.kind === 'flag') input.prop('checked', field.value ? stored !== false : stored === true);
  if (field.kind !== 'choice') return;
  const chosen = String(stored || field.value);
  if (!field.options.includes(chosen)) input.append($('<option>').val(chosen).text(chosen));
  input.val(chosen);
}

/** Wires up a node's open form: conditional rows, suggestions, and remedies under wrong values. */
function openDialog(RED: EditorApi, form: NodeForm, node: EditorNode, say: Translate): Dialog {
  const rows = fieldsOf(form).map(([name, field]) => ({ name, field, input: $(`#${inputId(form, name)}`) }));
  const values = (): Values =>
    Object.fromEntries(
      rows.map(({ name, field, input }) => [name, field.kind === 'flag' ? input.prop('checked') : input.val()]),
    );

  function refresh(): void {
    const now = values();
    for (const { name, field, input } of rows) {
      const problem = problemOf(field, now[name], now, say);
      input.attr('aria-invalid', String(problem !== undefined));
      const row = input.closest('.form-row').prop('hidden', field.shownWhen?.(now) === false);
      row.find('.edgetide-problem').text(problem ?? '');
    }
    for (const section of $('.edgetide-form details')) {
      $(section).prop('hidden', $(section).find('.form-row:not([hidden])').length === 0);
    }
  }

  for (const { name, field, input } of rows) {
    showAsTheRuntimeReads(input, field, node[name]);
    input.on('input change', refresh);
    if (textOf(node[name]) !== '' && node[name] !== field.value) input.closest('details').prop('open', true);
    if (field.kind !== 'text' || !field.suggest) continue;
    const list = input.siblings('datalist');
    void suggestionsFor(field.suggest, node, RED).then((names) =>
      list.append(names.map((each) => $('<option>').val(each))),
    );
  }
  refresh();
  const atFirst = values();

  return {
    node,
    values,
    leaveUntouchedAlone(): void {
      const now = values();
      for (const { name, field, input } of rows) {
        const wasInterpreted = node[name] == null || field.kind === 'flag' || field.kind === 'choice';
        // Node-RED skips a setting whose input it cannot find.
        if (wasInterpreted && now[name] === atFirst[name]) input.removeAttr('id');
      }
    },
  };
}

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
      fieldsOf(form).flatMap(([name, field]) =>
        isWanted(name) && field.kind !== 'secret' ? [[name, settingOf(name, field)]] : [],
      ),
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
  const secrets = fieldsOf(form)
    .filter(([, { kind }]) => kind === 'secret')
    .map(([name, field]) => [name, { ...settingOf(name, field), type: 'password' }]);
  const defaults = { version: { value: FORM_VERSION } };
  RED.nodes.registerType(type, {
    ...(inPalette || { category: 'config' }),
    ...(button && { button: buttonOf(RED, button, say) }),
    ...(secrets.length > 0 && { credentials: Object.fromEntries(secrets) }),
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
