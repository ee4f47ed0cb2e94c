import { type Field, fieldsOf, inputId, type NodeForm } from './form.ts';

/** What a locale file holds. */
export interface Words {
  [key: string]: string | Words;
}

export function has(words: Words, key: string): boolean {
  return key.split('.').reduce<unknown>((part, step) => (part as Words | undefined)?.[step], words) !== undefined;
}

/** Whether the node's English locale file has a key. */
type Has = (key: string) => boolean;

const words = (tag: string, key: string, attributes = ''): string =>
  `<${tag} ${attributes} data-i18n="${key}"></${tag}>`;

function controlOf(field: Field, id: string, key: string, has: Has): string {
  const common = `id="${id}" aria-describedby="${id}-notes"`;
  if (field.kind === 'choice') {
    const options = field.options.map((value) =>
      words('option', `${key}.options.${value || 'blank'}`, `value="${value}"`),
    );
    return `<select ${common}>${options.join('')}</select>`;
  }
  if (field.kind === 'flag') {
    return `<label class="edgetide-flag"><input type="checkbox" ${common}>${words('span', `${key}.text`)}</label>`;
  }
  const isShort = field.kind === 'number' || (field.kind === 'text' && field.short);
  const list = field.kind === 'text' && field.suggest && `${id}-suggestions`;
  const placeholder = has(`${key}.placeholder`)
    ? `data-i18n="[placeholder]${key}.placeholder"`
    : `placeholder="${field.value}"`;
  // A browser would otherwise fill in the editor's own password.
  if (field.kind === 'secret') return `<input type="password" autocomplete="new-password" ${common} ${placeholder}>`;
  // Numbers are text inputs too, so that they can take an environment variable.
  return [
    `<input type="text" ${common} ${placeholder}${isShort ? ' class="edgetide-short"' : ''}${list ? ` list="${list}"` : ''}>`,
    list ? `<datalist id="${list}"></datalist>` : '',
    has(`${key}.unit`) ? words('span', `${key}.unit`, 'class="edgetide-unit"') : '',
  ].join('');
}

function rowOf(form: NodeForm, name: string, field: Field, has: Has): string {
  const [id, key] = [inputId(form, name), `fields.${name}`];
  const tip = has(`${key}.tip`) ? words('div', `${key}.tip`) : '';
  return `<div class="form-row">
<label for="${id}"><i class="fa fa-fw fa-${field.icon}"></i> ${words('span', `${key}.label`)}</label>
${controlOf(field, id, key, has)}
<div class="edgetide-notes" id="${id}-notes"><div class="edgetide-problem" role="alert"></div>${tip}</div>
</div>`;
}

/** Returns the markup of a node's form. It holds keys of the locale file, and no text. */
export function templateOf(form: NodeForm, has: Has): string {
  const sections = Map.groupBy(fieldsOf(form), ([, { section }]) => section);
  const parts = [...sections].map(([section, fields]) => {
    const rows = fields.map(([name, field]) => rowOf(form, name, field, has)).join('\n');
    return section ? `<details>${words('summary', `sections.${section}`)}\n${rows}</details>` : rows;
  });
  if (has('tip')) parts.push(words('div', 'tip', 'class="form-tips"'));
  return `<div class="edgetide-form">\n${parts.join('\n')}\n</div>`;
}
