import { type Document, isMap } from 'yaml';
import { parseService, type Service } from './service.ts';
import { eachField, parseYamlFile } from './yaml-file.ts';

/** Reads the one service in a YAML or JSON text. Errors name `fileName` and the line. `read` gets each `from`. */
export function parseServiceFile(text: string, fileName: string, read?: (from: string) => string): Service {
  const { content, locate } = parseYamlFile(text, fileName, {
    noun: 'service',
    manual: 'docs/reference/service-file.md',
    remedy: 'Correct that and apply it again.',
    prepare: (document) => read && includeFiles(document, read),
  });
  return parseService(content, { name: fileName, locate });
}

/** Turns each `{from: PATH}` under `files` into the `{text}` that the API takes. */
function includeFiles(document: Document, read: (from: string) => string): void {
  eachField(document, (field, value) => {
    if (field !== 'files' || !isMap(value)) return;
    for (const { value: file } of value.items) {
      const from = isMap(file) && !file.has('text') ? file.get('from') : undefined;
      if (!isMap(file) || typeof from !== 'string') continue;
      file.set('text', read(from));
      file.delete('from');
    }
  });
}
