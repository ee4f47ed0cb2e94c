import {
  type Document,
  isCollection,
  isMap,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  visit,
} from 'yaml';
import { EdgetideError, messageOf } from './errors.ts';
import { DEEPEST_NESTING, type FieldPath, tooDeep } from './validate.ts';

export interface YamlFile {
  content: unknown;
  /** Says where a field stands: "line 4". */
  locate(path: FieldPath): string | undefined;
}

/** What a kind of file is called, and what to do about a bad one. */
export interface FileKind {
  noun: string;
  manual: string;
  remedy: string;
  /** May change the document before it becomes plain data. */
  prepare?(document: Document): void;
}

/** Reads the one document in a YAML or JSON text. Errors name `fileName` and the line. */
export function parseYamlFile(text: string, fileName: string, { noun, manual, remedy, prepare }: FileKind): YamlFile {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): string => `line ${lineCounter.linePos(offset).line}`;
  const notYaml = (cause: string): EdgetideError =>
    new EdgetideError('invalid', `${fileName} is not valid YAML: ${cause}.`, remedy);

  const documents = parseShallow(text, lineCounter);
  if (!documents) throw tooDeep({ name: fileName, remedy });
  const syntaxError = documents.flatMap(({ errors }) => errors)[0];
  if (syntaxError) {
    // Text that is copied from a web page has these, and they look like the spaces that YAML needs.
    const unseen = text.search(/(?<=^ *|:|^ *-)\u00a0/m);
    const hint = unseen < 0 ? '' : `; ${lineAt(unseen)} has a no-break space in place of a plain one`;
    throw notYaml(`${syntaxError.message} (${lineAt(syntaxError.pos[0])})${hint}`);
  }

  const filled = documents.filter(({ contents }) => contents && !(isScalar(contents) && contents.value === null));
  const [document] = filled;
  if (!document || filled.length > 1) {
    const problem = `${fileName} holds ${filled.length || 'no'} ${noun}s.`;
    throw new EdgetideError('invalid', problem, `Put exactly one in each file; ${manual} has an example.`);
  }

  keepSpelling(document);
  prepare?.(document);
  const locate = (path: FieldPath): string | undefined => {
    const offset = offsetOf(document.contents, path);
    return offset === undefined ? undefined : lineAt(offset);
  };
  try {
    return { content: document.toJS(), locate };
  } catch (error) {
    throw notYaml(messageOf(error));
  }
}

/** Parses the text, or returns undefined if it is nested too deeply. */
function parseShallow(text: string, lineCounter: LineCounter): Document.Parsed[] | undefined {
  try {
    const documents = parseAllDocuments(text, { lineCounter, prettyErrors: false, merge: true, logLevel: 'silent' });
    let deepest = 0;
    for (const document of documents) {
      visit(document, (_key, _node, path) => {
        deepest = Math.max(deepest, path.filter(isCollection).length);
        return deepest > DEEPEST_NESTING ? visit.BREAK : undefined;
      });
    }
    return deepest > DEEPEST_NESTING ? undefined : documents;
  } catch (error) {
    // The parser recurses, and does not always catch its own stack overflow.
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

/** Calls back with each key and its value, but not with the builds, whose names may be those of fields. */
export function eachField(document: Document, visitor: (field: unknown, value: unknown) => void): void {
  visit(document, {
    Pair(_, { key, value }, path): void {
      const [parent, grandparent] = path
        .filter(isPair)
        .reverse()
        .map((pair) => String(pair.key));
      if (isScalar(key) && (parent !== 'builds' || grandparent === 'builds')) visitor(key.value, value);
    },
  });
}

/** A program must get `1.10` and `007` as they were typed, not as the numbers 1.1 and 7. */
function keepSpelling(document: Document): void {
  eachField(document, (field, value) => {
    let items: unknown[] = [];
    if (field === 'env' && isMap(value)) items = value.items.map((pair) => pair.value);
    if (field === 'command' && isSeq(value)) items = value.items;
    if (field === 'files' && isMap(value)) items = value.items.flatMap((pair) => scalarsOfFile(pair.value));
    for (const item of items) if (isScalar(item) && typeof item.value !== 'string') item.value = item.source ?? '';
  });
}

function scalarsOfFile(file: unknown): unknown[] {
  return isMap(file) ? [file.get('text', true), file.get('mode', true)] : [file];
}

/** Returns where the field starts or, if it is missing, where its nearest parent does. */
function offsetOf(node: unknown, [step, ...rest]: FieldPath): number | undefined {
  if (isSeq(node) && typeof step === 'number') {
    const item = node.items[step];
    return isScalar(item) ? item.range?.[0] : undefined;
  }
  const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === step) : undefined;
  if (!pair || !isScalar(pair.key)) return undefined;
  return offsetOf(pair.value, rest) ?? pair.key.range?.[0];
}
